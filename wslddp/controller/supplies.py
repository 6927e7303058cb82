"""Bring a job's PCs the project, the environment and the data."""

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import Future

from wslddp.controller import project, reach
from wslddp.controller.roster import Roster
from wslddp.controller.sync import Sync, claim
from wslddp.files.data.paths import HUB
from wslddp.files.project.listing import Listing
from wslddp.findings import Finding, has_error
from wslddp.group.members import Member
from wslddp.jobs.folder import Job
from wslddp.jobs.reporter import Reporter
from wslddp.jobs.spec import JobSpec
from wslddp.settings import Remote
from wslddp.tasks import in_background


class Supplies:
    """One job's. A PC gets the project and the data once, and the environment whenever that has changed."""

    def __init__(self, job: Job, spec: JobSpec, values: Mapping[str, str], reporter: Reporter) -> None:
        """`values` are those of --env."""
        self._job, self._spec, self._values, self._reporter = job, spec, values, reporter
        self.command = spec.command.relative_to(spec.folder) if spec.sync else spec.command
        self._listing: Future[Listing] | None = None  # read ahead, while the PCs are reached
        if spec.sync and spec.remotes and not spec.queue:
            self._listing = in_background(lambda: project.to_sync(spec))
        self.served: set[Remote | None] = set()  # None is this PC
        here = {os.path.abspath(each): os.path.abspath(each) for each in spec.data if not each.startswith(HUB)}
        self.data_places: dict[Remote | None, dict[str, str]] = {None: here}

    def _bring_the_project(self, roster: Roster, newcomers: Sequence[Member]) -> None:
        """Sync the remotes that the job has not run on yet, or only mark their folders as this project's."""
        spec = self._spec
        remotes = {member: reached for member, reached in roster.remotes.items() if member in newcomers}
        if spec.sync and remotes:
            ahead, self._listing = self._listing, None
            files = ahead.result() if ahead else project.to_sync(spec)
            Sync(roster.group, remotes, files, set_aside=spec.set_aside).run(self._reporter)
        elif spec.share:
            unclaimed = [pc for pc, each in remotes.items() if each.welcome.has_folder and not each.welcome.is_claimed]
            roster.group.each("connecting", lambda member: claim(member, remotes[member]), unclaimed, quietly=True)

    def _bring_what_it_needs(self, roster: Roster, newcomers: Sequence[Member]) -> None:
        spec = self._spec
        if spec.install and not roster.errors:
            from wslddp.controller import install

            install.everywhere(roster, self._values, self._reporter)
        if not roster.errors:
            self._reporter.warn(roster.lacking_environments())
        if spec.data and not roster.errors and (remotes := [member for member in newcomers if member.remote]):
            from wslddp.controller import data

            places = data.bring(spec, roster, remotes, self._values, self._reporter)
            self.data_places |= {member.remote: places[member] for member in remotes}

    def newcomers(self, roster: Roster) -> list[Member]:
        return [member for member in roster.members if member.remote not in self.served]

    def bring(self, roster: Roster) -> list[Finding]:
        """Supply a roster's members, and give the errors that have stood in the way. Raises Problem."""
        spec, warn, newcomers = self._spec, self._reporter.warn, self.newcomers(roster)
        unsynced = [member for member in roster.remotes if not (spec.sync and member in newcomers)]
        if has_error(missing := roster.missing_folders(unsynced, self.command)):
            return missing
        if newcomers:
            warn([*missing, *reach.outdated_serves(roster.members)])
            warn(project.changes(self._job, spec, roster.host.name))
            self._bring_the_project(roster, newcomers)
        self._bring_what_it_needs(roster, newcomers)
        if not roster.errors:
            self.served |= {member.remote for member in roster.members}
        return roster.errors
