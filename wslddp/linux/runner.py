"""Carry out Linux changes with nothing but `sh`: one script for each run of actions with the same rights."""

import base64
import shlex
from collections.abc import Iterable
from itertools import groupby
from pathlib import PurePosixPath

from wslddp.findings import Problem
from wslddp.linux import script
from wslddp.linux.actions import EndPairings, LinuxAction, RemoveFolders, RemoveUsersState, RunHook, WriteFile
from wslddp.state_folder import BORROWER_VARIABLE
from wslddp.transport import Transport

# Contents travel as base64 and paths quoted, so no text of the user's becomes code. '-' stands for no file.
_PRELUDE = r"""
set -eu
PATH=$PATH:/usr/sbin:/usr/bin:/sbin:/bin
umask 022
put() { # PATH CONTENT EXPECTED
    if [ -e "$1" ]; then now=$(base64 -w 0 <"$1"); else now=-; fi
    [ "$now" = "$3" ] || { echo "$1 was edited after the plan was made" >&2; exit 1; }
    mkdir -p "${1%/*}"
    target=$(readlink -f "$1")
    new=$target.wslddp-new
    rm -f "$new"
    if [ "$2" = - ]; then rm -f "$target"; return; fi
    if { [ "$now" = - ] || cp -p "$target" "$new"; } && printf %s "$2" | base64 -d >"$new" && sync -d "$new"; then
        mv "$new" "$target"
    else
        rm -f "$new"
        echo "could not write $1" >&2
        exit 1
    fi
}
"""


def _word(data: bytes | None) -> str:
    return "-" if data is None else base64.b64encode(data).decode()


def _line(action: LinuxAction) -> str:
    match action:
        case WriteFile(path, content, expected):
            return shlex.join(["put", path, _word(content), _word(expected)])
        case RemoveFolders(paths, root=True):
            return shlex.join(["rm", "-rf", *paths])
        case RemoveFolders(paths):
            return f"rm -f {shlex.quote(paths[0])}/*.wslddp-new; {shlex.join(['rmdir', *paths])} 2>/dev/null || :"
        case EndPairings(paths):
            has_work = f"grep -qsz ^{BORROWER_VARIABLE}= /proc/[0-9]*/environ"
            end_it = shlex.join(["python3", "-IS", "-c", script("end_work.py").decode()])
            return f"{_line(RemoveUsersState(paths))}; if {has_work}; then {end_it}; fi"
        case RemoveUsersState(paths):
            above = PurePosixPath(paths[0]).parents
            ours = next(folder for folder in above if folder.name == "wslddp")
            usual = ours.parents[:2] if ours.match(".local/state/wslddp") else ()
            empty = shlex.join(map(str, ["rmdir", *above[: above.index(ours) + 1], *usual]))
            return f"{shlex.join(['rm', '-rf', *paths])}; {empty} 2>/dev/null || :"
        case RunHook(arguments):  # our own copy, since the installed one may be old, damaged or gone
            return shlex.join(["sh", "-c", script("boot.sh").decode(), "boot.sh", *arguments])


def run(transport: Transport, actions: Iterable[LinuxAction]) -> tuple[list[LinuxAction], str]:
    """Carry actions out. Gives those that were done, and why the next one failed; empty if none did."""
    done: list[LinuxAction] = []
    for root, group in groupby(dict.fromkeys(actions), key=lambda action: action.root):
        batch = list(group)
        text = _PRELUDE + "".join(f"{{ {_line(action)}; }} >/dev/null\necho done\n" for action in batch)
        result = transport.script(text, root=root)
        done += batch[: result.stdout.count(b"done\n")]
        if result.status:
            return done, result.complaint
    return done, ""


def install(transport: Transport, packages: list[str]) -> None:
    text = f"export DEBIAN_FRONTEND=noninteractive; apt-get update -q; apt-get install -qy {shlex.join(packages)}"
    result = transport.script(text, root=True, timeout=None)
    if result.status:
        raise Problem("change-failed", reason=f"apt-get said: {result.complaint.rstrip('.')}")
