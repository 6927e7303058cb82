"""When Windows goes to sleep."""

import re

from wslddp.findings import Problem
from wslddp.transport import Transport


def sleep_seconds(windows: Transport) -> int:
    """Give the seconds without input until Windows sleeps on mains power. 0 is never, or unknown."""
    try:
        output = windows.run(["powercfg.exe", "/query", "SCHEME_CURRENT", "SUB_SLEEP", "STANDBYIDLE"], timeout=5).stdout
    except (OSError, Problem):
        return 0
    # The labels are translated. The last two numbers are for mains and for battery.
    numbers = re.findall(rb"0x([0-9a-fA-F]{8})", output)
    return int(numbers[-2], 16) if len(numbers) >= 2 else 0
