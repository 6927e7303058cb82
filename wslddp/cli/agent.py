"""wslddp agent, which a seat starts on each PC. Users do not type it."""

import socket
import sys
from typing import Annotated

import typer


def agent(
    own: Annotated[bool, typer.Option("--own", help="This is the seat's own PC.")] = False,
    announce: Annotated[bool, typer.Option("--announce", help="First say that requests may come.")] = False,
) -> None:
    """Answer the wslddp that has started this one."""
    from wslddp.agent.server import AgentServer
    from wslddp.cli import saved
    from wslddp.settings import python_for
    from wslddp.transport.pc import this_pc
    from wslddp.windows.awake import KeepAwake

    server = AgentServer(saved_python=python_for(saved.settings(this_pc()).python, [socket.gethostname()]))
    server.serve(sys.stdin.buffer, sys.stdout.buffer, lambda: None if own else KeepAwake(this_pc()), announce=announce)
