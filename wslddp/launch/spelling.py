"""Refuse an option that neither we nor the user's torchrun know. It would take the script's name for its value."""

import os
import re
import subprocess
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from difflib import get_close_matches

from wslddp.findings import Problem
from wslddp.jobs.command import option_names

# Those of torch 2.1. Every later torchrun has them too, so they need no question that waits for torch's import.
_IN_EVERY_TORCHRUN = """
    --nnodes --nproc-per-node --rdzv-backend --rdzv-endpoint --rdzv-id --rdzv-conf --standalone --max-restarts
    --monitor-interval --start-method --role -m --module --no-python --run-path --log-dir -r --redirects -t --tee
    --node-rank --master-addr --master-port --local-addr
"""
_PRINT_THE_USAGE = "from torch.distributed.run import get_args_parser; print(get_args_parser().format_usage())"
_TO_IMPORT_TORCH = 120  # seconds


def options_of_torchrun(python: str) -> list[str] | None:
    """Ask a Python's torchrun for its options. None if it cannot say."""
    with suppress(OSError, subprocess.SubprocessError):
        usage = subprocess.run(
            [python, "-c", _PRINT_THE_USAGE],
            input=b"",
            capture_output=True,
            cwd="/",
            env=os.environ | {"PYTHON_COLORS": "0"},
            timeout=_TO_IMPORT_TORCH,
            check=True,
        ).stdout.decode(errors="replace")
        return re.findall(r"\[(-[\w-]+)", usage)
    return None


def _is_among(name: str, options: Collection[str]) -> bool:
    """Say whether torchrun would take a name for one of these options. It takes the start of a long one too."""
    return any(each.startswith(name) if name.startswith("--") else each == name[:2] for each in options)


def require_known(words: Sequence[str], ours: Collection[str], ask_torchrun: Callable[[], list[str] | None]) -> None:
    """Raise Problem for an unknown option among torchrun's `words`, with the likeliest one that was meant.

    If torchrun cannot be asked, as on a PC that only starts the job, only what is close to a known option is refused.
    """
    usual = _IN_EVERY_TORCHRUN.split()
    if not (doubtful := [name for name in option_names(words) if not _is_among(name, usual)]):
        return
    theirs = ask_torchrun()
    for name in (name for name in doubtful if not _is_among(name, theirs or ())):
        known = sorted({*ours, *usual, *(theirs or ())})
        meant = get_close_matches(name.lower(), known, 1, 0.75) or [each for each in known if each.startswith(name)]
        if meant or theirs is not None:
            advice = f"Did you mean {meant[0]}?" if meant else "The script's own options go after its name."
            raise Problem("bad-usage", reason=f"neither wslddp nor your torchrun has the option {name}. {advice}")
