"""Whether the Windows programs that we start have an administrator's rights."""

import re
from contextlib import suppress

from wslddp.transport import Transport

_HIGH_OR_SYSTEM_LEVEL = rb"S-1-16-(12288|16384)"


def is_elevated(windows: Transport) -> bool:
    """Ask Windows. From a distro, the answer is that of the terminal or session which our interop belongs to."""
    with suppress(OSError):  # interop is off, so no Windows program starts at all
        groups = windows.run(["whoami.exe", "/groups", "/fo", "csv", "/nh"]).stdout
        return bool(re.search(_HIGH_OR_SYSTEM_LEVEL, groups))
    return False
