"""Which files of a folder are open for writing, in any process that we may look into."""

import os
import stat
from contextlib import suppress


def being_written(folder: bytes) -> set[bytes]:
    """Give their paths from that folder. Linux shows how a file was opened in the mode of its link in /proc."""
    found, prefix = set(), folder + b"/"
    for process in filter(bytes.isdigit, os.listdir(b"/proc")):
        with suppress(OSError), os.scandir(b"/proc/%b/fd" % process) as descriptors:
            for descriptor in descriptors:
                with suppress(OSError):
                    full = os.readlink(descriptor.path)
                    if full.startswith(prefix) and descriptor.stat(follow_symlinks=False).st_mode & stat.S_IWUSR:
                        found.add(full.removeprefix(prefix))
    return found
