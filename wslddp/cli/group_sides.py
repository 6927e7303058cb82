"""verify and run, started on every PC from this one."""

import json
import re
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

import typer

from wslddp.cli import group_screen
from wslddp.cli.screen import INTERRUPTED, Screen
from wslddp.findings import finding
from wslddp.group import everywhere as sides
from wslddp.group.everywhere import Side
from wslddp.group.members import Group, Member
from wslddp.settings import Peer, Remote, short_name
from wslddp.survey.this_pc import ThisPc
from wslddp.text import printable
from wslddp.transport.pc import Pc

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def _identify(group: Group, host: ThisPc) -> dict[str, Peer]:
    """Each member as the others are to name it, by its label."""

    def identify(member: Member) -> None:
        group.connect(member)
        member.label = sides.identify(member) or member.label

    group.each("connecting", identify, group.members[1:])
    lan = host.lan([member.reached_at for member in group.members if member.reached_at])
    group.members[0].label, group.members[0].reached_at = host.name, lan.address if lan else ""
    return {member.label: Peer(member.label, member.reached_at) for member in group.members}


def _show(side: Side, number: int, *, rest: bool = False) -> None:
    """Whole lines, each after its PC's name. A progress bar's updates count as lines."""
    *lines, unfinished = re.split(rb"[\r\n]", bytes(side.output[number]) + b"\n" * rest)
    side.output[number] = bytearray(unfinished)
    for line in filter(None, lines):
        text = printable(_COLOUR.sub("", line.decode(errors="replace")).expandtabs())
        print(f"[{side.member.label}] {text}", file=sys.stdout if number == 1 else sys.stderr, flush=True)


def _report(screen: Screen, everyone: Sequence[Side], interrupted: bool) -> NoReturn:
    seat = everyone[0]
    first = next((side for side in everyone if side.status and not side.stopped), seat)
    status = INTERRUPTED if interrupted else next((side.status for side in (first, *everyone) if side.status), 0)
    status = status if status in (0, 2, INTERRUPTED) else 1
    lost = [item for side in everyone for item in side.member.findings]
    if first is not seat and seat.stopped and not interrupted and not lost:
        lost = [finding("remote-failed", first.member.label, status=first.status)]
    with suppress(ValueError):
        if screen.json and not first.member.failed:
            report = json.loads(first.output[1][first.output[1].index(b'{\n  "schema"') :])
            findings = report["findings"] + [item.as_json() for item in lost]
            print(json.dumps(report | {"ok": not status, "findings": findings}, indent=2))
            raise typer.Exit(status)
    screen.findings(lost)
    screen.finish(lost, status)


def everywhere(
    screen: Screen,
    seat: Pc,
    remotes: Sequence[Remote],
    peers: Sequence[Peer],
    options: Sequence[str],
    rest: Sequence[str] = (),
) -> NoReturn:
    """Runs `wslddp COMMAND options rest` on each PC. `peers` are further PCs, where someone else types it."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    group = group_screen.new_group(screen, seat, remotes, "")
    host = ThisPc.read(peers, allow_none=True)
    named = _identify(group, host)
    if failures := [item for member in group.members for item in member.findings]:
        screen.findings(failures)
        screen.finish(failures)
    known = {word for peer in named.values() for word in (short_name(peer.name), peer.address)} - {""}
    further = [peer for peer in peers if known.isdisjoint((short_name(peer.name), peer.address))]

    def arguments(member: Member) -> list[str]:
        others = [peer for label, peer in named.items() if label != member.label] + further
        named_peers = [word for peer in others for word in ("--peer", str(peer))]
        flags = ["--json"] * screen.json + ["--brief"] * (screen.command == "run" and member.remote is not None)
        return [screen.command, "--remote", "none", *named_peers, *options, *flags, *rest]

    everyone = [Side(member) for member in group.members]
    # Every PC comes to the same verdict, so verify shows this PC's, and the others' last lines.
    one_voice = screen.command == "verify"

    def on_output(side: Side, number: int) -> None:
        if one_voice and side is everyone[0] and not screen.json:
            (sys.stdout if number == 1 else sys.stderr).buffer.write(side.output[number])
            sys.stdout.flush()
            side.output[number].clear()
        elif number == 2 or not (screen.json or one_voice):
            _show(side, number)

    interrupted = sides.run(everyone, arguments, on_output)
    for side in everyone:
        if one_voice and not screen.json and not everyone[0].stopped:
            side.output[1] = side.output[1].strip().rpartition(b"\n")[2]
        for number in (2,) if screen.json else (1, 2):
            _show(side, number, rest=True)
    _report(screen, everyone, interrupted)
