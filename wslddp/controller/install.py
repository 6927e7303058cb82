"""--install from the seat: give each remote PC the environment that this one trains with."""

import json
import os
import tempfile
import threading
from collections.abc import Mapping
from contextlib import ExitStack, closing
from functools import cached_property

from wslddp.controller.asking import bar, failing_as
from wslddp.controller.reach import Reached
from wslddp.controller.roster import Roster
from wslddp.environment import indexes, lock, wheels
from wslddp.environment.installed import LocalEnvironment
from wslddp.environment.kept import MadeEnvironment
from wslddp.environment.messages import AwaitInstall, BeginInstall, InstallPlanned, InstallProgress, PlanInstall
from wslddp.environment.recipe import Package
from wslddp.files import room
from wslddp.files.carry import Shortfall, carry
from wslddp.files.info import FileInfo, with_digest
from wslddp.files.root import Root
from wslddp.files.scan import scan
from wslddp.files.store import Source, sizes_of
from wslddp.findings import Problem, finding
from wslddp.group.members import Member
from wslddp.jobs.reporter import Reporter
from wslddp.text import byte_size, first_few, listed

_ON_THE_DISK = "/var/tmp"  # /tmp may be in RAM


class _Wheels(Source):
    """The wheels that travel from this PC. They are packed when the first PC needs them."""

    def __init__(self, installed: LocalEnvironment) -> None:
        super().__init__()
        self._installed, self._packing, self._cleanup = installed, threading.Lock(), ExitStack()
        self._files: dict[str, FileInfo] = {}

    def packed(self) -> dict[str, FileInfo]:
        """Raises OSError."""
        packages = [each for each in self._installed.recipe.packages if each.source == "seat"]
        with self._packing:
            if len(self._files) < len(packages):
                folder = self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="wslddp-", dir=_ON_THE_DISK))
                for package in packages:
                    wheels.pack(package, self._installed.distributions[package.name], folder)
                root = Root(folder)
                for name, info in scan(root.path):
                    self._files[name.decode()] = with_digest(root.full(name), info)
                    self.offer(self._files[name.decode()].digest, root, name)
        return self._files

    def close(self) -> None:
        self._cleanup.close()


class _Install:
    """One install on several PCs, side by side. A PC that fails has that among its failures."""

    def __init__(self, installed: LocalEnvironment, variables: Mapping[str, str], reporter: Reporter) -> None:
        self._installed, self._variables, self._reporter = installed, variables, reporter
        self._packages = installed.recipe.packages
        self._locked = lock.locked(os.getcwd(), self._packages)
        self._indexes = indexes.configured(os.environ, os.getcwd()).for_another_pc()
        self._wheels = _Wheels(installed)

    def close(self) -> None:
        self._wheels.close()

    @cached_property
    def _sizes(self) -> dict[Package, int]:
        return {each: self._installed.size_of(each) for each in self._packages if each.source != "editable"}

    def _announce(self, pc: str, lacking: list[Package]) -> None:
        downloads, carried = ([each for each in lacking if (each.source == "seat") is it] for it in (False, True))
        size, source = sum(map(self._sizes.__getitem__, lacking)), f", as {lock.NAME} has them" * bool(self._locked)
        words = [f"{pc}: installing {len(self._packages)} packages for Python {self._installed.recipe.python}"]
        words += [f", which take {byte_size(size)}."]
        words += [f" It downloads {first_few(downloads)}{source}."] if downloads else []
        words += [f" It gets {first_few(carried)} from this PC."] if carried else []
        if with_logins := self._indexes.with_logins:
            words += [f" It is given your password for {listed(with_logins)}, and does not store it."]
        self._reporter.say("".join(words))

    def _carry_the_wheels(self, member: Member, reached: Reached) -> dict[str, FileInfo]:
        def show_progress(sent: int, size: int) -> None:
            member.doing = bar(sent, size)

        member.doing = "packing wheels..."
        if files := self._wheels.packed():
            carry(
                [Shortfall.of(reached.agent.ask, sizes_of(files.values()))], lambda _: self._wheels.give, show_progress
            )
        return files

    def _make(self, member: Member, reached: Reached) -> MadeEnvironment:
        ask = reached.agent.ask
        planned = ask(PlanInstall(self._installed.recipe), InstallPlanned)
        if planned.made:
            return planned.made
        lacking = sorted(
            (each for each in self._sizes if each.pin not in planned.cached), key=lambda it: -self._sizes[it]
        )
        size = sum(self._sizes[each] for each in lacking)
        needed = size + sum(self._sizes[each] for each in lacking if each.source == "seat")  # and their wheels
        if not room.fits(needed, planned.free_bytes):
            raise Problem("install-no-space", needed=byte_size(needed), free=byte_size(planned.free_bytes))
        self._announce(member.label, lacking)
        files, variables = self._carry_the_wheels(member, reached), json.dumps(self._variables).encode()
        progress = ask(BeginInstall(files, self._locked, self._indexes, variables), InstallProgress)
        while not (progress.made or progress.failed_at):
            member.doing = f"{bar(min(progress.written, size), size)}  {progress.last_line}"
            progress = ask(AwaitInstall(), InstallProgress)
        if progress.made is None:
            variant = "no-index-has-it" if progress.lacks_a_wheel else ""
            reason = indexes.without_logins(progress.reason).rstrip(".")
            raise Problem("install-failed", variant=variant, what=progress.failed_at, reason=reason)
        self._reporter.say(f"{member.label}: installed.")
        return progress.made

    def on(self, member: Member, reached: Reached) -> None:
        with failing_as(member, lambda reason: Problem("install-failed", what="the packages", reason=reason)):
            reached.welcome.environments.insert(0, self._make(member, reached))


def everywhere(roster: Roster, variables: Mapping[str, str], reporter: Reporter) -> None:
    """See to it that each remote has this PC's environment, unless --python names another for it. Raises Problem."""
    remotes = {member: roster.reached[member] for member in roster.remotes if not roster.has_its_own_python(member)}
    if not remotes:
        return
    installed = roster.pythons.seats_environment
    if "torch" not in installed.distributions:
        raise Problem("install-failed", variant="no-torch")
    if lacking := [member for member in remotes if not roster.pythons.exactly_ours(remotes[member].welcome)]:
        with closing(_Install(installed, variables, reporter)) as install:
            roster.group.each("installing", lambda member: install.on(member, remotes[member]), lacking, quietly=True)
    if installed.left_out:
        reporter.warn([finding("not-installed", roster.host.name, packages=first_few(installed.left_out, 8))])
    for member, reached in remotes.items():
        if (made := roster.pythons.exactly_ours(reached.welcome)) and made.left_out:
            packages = first_few(made.left_out, 8)
            reporter.warn([finding("not-installed", member.label, variant="no-wheel", packages=packages)])
