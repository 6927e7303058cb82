"""Imports torch early, reports on it, and then runs torchrun on request. It needs nothing of wslddp's.

Requests are lines of JSON on standard input, and answers are lines on standard output. Each torchrun is a fork of
this process, so it starts at once. When standard input ends, however that comes about, so does all that we started.
"""

import contextlib
import ctypes
import functools
import glob
import json
import os
import select
import signal
import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

_SET_PARENT_DEATH_SIGNAL, _SET_CHILD_SUBREAPER = 1, 36
_LISTENING, _ESTABLISHED = "0A", "01"  # in /proc/net/tcp
_LINGER = 3  # seconds
_LONGEST_TEXT = 600  # that a message between PCs can hold


def nccl_version() -> str:
    """Give the version of the NCCL that is loaded. It can be another than the one that torch was built with."""
    import torch

    try:
        library = ctypes.CDLL("libnccl.so.2", os.RTLD_NOLOAD)
    except OSError:  # it is built into torch
        return ".".join(map(str, torch.cuda.nccl.version()[:3]))
    code = ctypes.c_int()
    library.ncclGetVersion(ctypes.byref(code))
    return f"{code.value // 10000}.{code.value // 100 % 100}.{code.value % 100}"


def describe_gpu(number: int) -> dict[str, Any]:
    import torch

    device = torch.cuda.get_device_properties(number)
    facts = {"name": device.name[:80], "memory_bytes": device.total_memory}
    if not torch.version.hip:  # ROCm has such numbers too, with another meaning
        facts["capability"] = 10 * device.major + device.minor
    return facts


def gpu_facts() -> Iterator[dict[str, Any]]:
    """Yield what torch says about the GPUs, piece by piece, so that a question that fails does not lose the earlier
    ones.
    """
    import torch

    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    yield {"gpus": count}
    if torch.distributed.is_nccl_available():
        yield {"nccl_version": nccl_version()}
    yield {"devices": [describe_gpu(number) for number in range(count)]}
    if count and len(architectures := " ".join(torch.cuda.get_arch_list())) <= _LONGEST_TEXT:
        yield {"architectures": architectures}


def describe() -> dict[str, Any]:
    report: dict[str, Any] = {"python": sys.executable, "system": sys.platform}
    try:
        import torch

        report["torch"] = str(torch.__version__)
        if torch.distributed.is_available():
            import torch.distributed.run

            report["gloo"] = torch.distributed.is_gloo_available()
            report["nccl"] = torch.distributed.is_nccl_available()
    except Exception as error:
        return {**report, "error": f"{type(error).__name__}: {error}"[:500]}
    # A process that has started CUDA cannot use it in a fork, so a child asks about the GPUs.
    ours, theirs = os.pipe()
    if (child := os.fork()) == 0:
        with contextlib.suppress(Exception):
            for facts in gpu_facts():
                os.write(theirs, json.dumps(facts).encode() + b"\n")
        os._exit(0)
    os.close(theirs)
    with open(ours, "rb") as lines:
        for line in lines:
            report.update(json.loads(line))
    os.waitpid(child, 0)
    return report


def set_for_this_process(option: int, value: int) -> None:
    with contextlib.suppress(AttributeError):  # only Linux has prctl
        ctypes.CDLL(None).prctl(option, value, 0, 0, 0)


def die_with_parent() -> None:
    set_for_this_process(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)


def own_sockets() -> list[tuple[str, str, str]]:
    """List the state, the local port and the remote port of each TCP socket of this process."""
    own, rows = set(), []
    for path in glob.glob("/proc/self/fd/*"):
        with contextlib.suppress(OSError):
            own.add(os.readlink(path))
    for path in ("/proc/self/net/tcp", "/proc/self/net/tcp6"):
        with contextlib.suppress(OSError), open(path) as table:
            rows += [line.split() for line in table]
    return [(row[3], row[1][-4:], row[2][-4:]) for row in rows if f"socket:[{row[9]}]" in own]


def serves_other_processes() -> bool:
    """Say whether a store in this process has more clients than this process itself."""
    sockets = own_sockets()
    ports = {local for state, local, _ in sockets if state == _LISTENING}
    connections = [(local, remote) for state, local, remote in sockets if state == _ESTABLISHED]
    return sum(local in ports for local, _ in connections) > sum(remote in ports for _, remote in connections)


def linger_after_the_exit_barrier() -> None:
    """Make the torchrun that has the store outlast the others.

    It would end as soon as it has passed the barrier itself. Windows' port forwarding then drops the answers that
    are still on their way, and the other PCs end a job that has succeeded with a C++ trace.
    """
    from torch.distributed.elastic.agent.server.api import SimpleElasticAgent

    pass_barrier: Any = getattr(SimpleElasticAgent, "_exit_barrier", None)

    def pass_and_linger(agent: Any) -> None:
        pass_barrier(agent)
        deadline = time.monotonic() + _LINGER
        while serves_other_processes() and time.monotonic() < deadline:
            time.sleep(0.02)

    if pass_barrier:
        SimpleElasticAgent._exit_barrier = pass_and_linger


def be_torchrun(request: dict[str, Any]) -> NoReturn:
    status = 1
    try:
        import torch.distributed.run

        die_with_parent()
        # torchrun gives its workers sessions of their own, so nothing else would end them if we were killed.
        tied_to_us = functools.partialmethod(subprocess.Popen.__init__, preexec_fn=die_with_parent)
        subprocess.Popen.__init__ = tied_to_us  # type: ignore[method-assign,assignment]
        linger_after_the_exit_barrier()
        for name, value in request["env"].items():
            os.environ[name] = value
        if folder := request["folder"]:
            os.chdir(folder)
            os.environ["PWD"] = folder
        sys.argv = ["torchrun", *request["arguments"]]
        torch.distributed.run.main()
        status = 0
    except SystemExit as error:
        status = error.code if isinstance(error.code, int) else int(error.code is not None)
    except BaseException as error:
        if type(error).__name__ != "SignalException":  # torchrun has said already that it was told to stop
            traceback.print_exc()
    finally:
        with contextlib.suppress(Exception):
            sys.stdout.flush()
            sys.stderr.flush()
        os._exit(status)


def children() -> list[int]:
    found = []
    for path in glob.glob("/proc/[0-9]*/stat"):
        with contextlib.suppress(OSError), open(path, "rb") as file:
            if file.read().rpartition(b")")[2].split()[1:2] == [b"%d" % os.getpid()]:
                found.append(int(path.split("/")[2]))
    return found


def end_descendants() -> None:
    """Kill all that torchrun has left running.

    Workers have sessions of their own. As their subreaper we inherit them when torchrun dies.
    """
    while pids := children():
        for pid in pids:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)


@contextlib.contextmanager
def with_a_pulse(path: str) -> Iterator[Callable[[], None]]:
    """Lock a file, and give the function that touches it. So it shows whether workers live, and when they last did."""
    import fcntl

    if not path:
        yield lambda: None
        return

    def beat() -> None:
        with contextlib.suppress(OSError):  # the folder has been deleted
            os.utime(path)

    with contextlib.ExitStack() as at_the_end:
        with contextlib.suppress(OSError):
            fcntl.flock(at_the_end.enter_context(open(path, "r+b")), fcntl.LOCK_SH | fcntl.LOCK_NB)
        yield beat
        beat()


def supervise(child: int, requests: Any, beat: Callable[[], None]) -> int:
    """Wait for torchrun to end, and give its status.

    A request that comes now names a signal, and how long torchrun has to obey it.
    """
    deadline, watched = float("inf"), [requests]
    while not (ended := os.waitpid(child, os.WNOHANG))[0]:
        beat()
        if select.select(watched, [], [], 0.02)[0]:
            if not (line := requests.readline()):
                watched = []
            request = json.loads(line) if line else {"signal": signal.SIGTERM, "grace": 3}
            os.kill(child, request["signal"])
            deadline = min(deadline, time.monotonic() + request["grace"])
        if time.monotonic() > deadline:
            os.kill(child, signal.SIGKILL)
    end_descendants()
    return os.waitstatus_to_exitcode(ended[1])


def main() -> None:
    """Report on torch, and then serve requests.

    The arguments are the descriptors that torchrun is to have as standard input and output.
    """
    if sys.path[0] == os.path.dirname(os.path.realpath(__file__)):
        del sys.path[0]
    requests, answers = os.fdopen(os.dup(0), "rb", 0), os.fdopen(os.dup(1), "wb", 0)
    for fd, source in enumerate(map(int, sys.argv[1:3])):
        os.dup2(source, fd)
        os.close(source)
    set_for_this_process(_SET_CHILD_SUBREAPER, 1)

    def answer(message: dict[str, Any]) -> None:
        with contextlib.suppress(BrokenPipeError):
            answers.write(b"wslddp " + json.dumps(message).encode() + b"\n")

    answer(describe())
    while line := requests.readline():
        if "arguments" in (request := json.loads(line)):
            if (child := os.fork()) == 0:
                requests.close()
                answers.close()
                be_torchrun(request)
            with with_a_pulse(request["pulse"]) as beat:
                status = supervise(child, requests, beat)
            answer({"status": status})
    os._exit(0)


if __name__ == "__main__":
    main()
