"""What jobs, logs and stop show."""

import shutil
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NoReturn

from wslddp import interrupts
from wslddp.cli.screen import INTERRUPTED, Screen
from wslddp.cli.viewer import Viewer
from wslddp.findings import Problem
from wslddp.jobs import folder, log, reading
from wslddp.jobs.folder import Job, JobRecord
from wslddp.text import first_few, listed, one_line, time_span

_STOPS_WITHIN = 60  # seconds in which a job says nothing new


def _age(record: JobRecord) -> str:
    return time_span(max(time.time() - record.created, 0))


def _as_json(job: Job, record: JobRecord) -> dict[str, object]:
    return {
        "id": job.id,
        "state": record.state,
        "attempt": record.attempt,
        "status": record.status,
        "pcs": list(record.pcs),
        "command": record.command,
        "created": record.created,
        "controller": record.controller or None,
        "controller_job": record.controllers_job or None,
        "parts": [{"pc": pc, "job": number} for pc, number in record.parts.items()],
        "phase": record.phase,
        "waits_for": record.waits_for or None,
        "resume": record.resume if record.state == "failed" and record.resume else None,
    }


def _show_table(screen: Screen, rows: Sequence[Sequence[str]]) -> None:
    widths = [max(len(row[column]) for row in rows) for column in range(len(rows[0]) - 1)]
    for *cells, last in rows:
        line = "  ".join([*map(str.ljust, cells, widths), last]).rstrip()
        width = shutil.get_terminal_size().columns - 1
        screen.verbatim(f"{line[: width - 3]}..." if screen.stream.isatty() and len(line) > width else line)


def _say_how_to_resume(screen: Screen, job: Job, record: JobRecord) -> None:
    how = "was cut off, as by a restart of this PC" if record.status is None else "has failed"
    exported = f"export {listed(record.variables)}, and " if record.variables else ""
    screen.say()
    screen.say(f"Job {job.id} {how}. `wslddp logs {job.id}` shows its output. To go on with it, {exported}run:")
    screen.verbatim(record.resume, 4)


def _say_what_never_ran(screen: Screen, records: dict[str, JobRecord]) -> None:
    """Print the commands of the jobs that were cut off in the queue, in the order that they had there."""
    numbers = sorted(records, key=int)
    names = list(dict.fromkeys(name for number in numbers for name in records[number].variables))
    which = f"Job {numbers[0]} was" if len(numbers) == 1 else f"Jobs {first_few(numbers)} were"
    exported = f"export {listed(names)}, and " if names else ""
    screen.say()
    screen.say(f"{which} cut off in the queue, as by a restart of this PC, and never ran. To go on, {exported}run:")
    for number in numbers:
        screen.verbatim(records[number].resume, 4)


def _pcs_of(record: JobRecord) -> str:
    pcs = ", ".join(record.pcs) or "-"
    pcs += f" (from {record.controller})" if record.controller else ""
    return one_line(pcs + (f", job {record.controllers_job} there" if record.controllers_job else ""))


def _last_line(job: Job, record: JobRecord) -> str:
    if record.phase == "queued":
        return f"Waiting for {record.waits_for or 'its turn'}."
    return "It never ran." if record.never_ran else reading.last_line(job)


def show_list(screen: Screen) -> NoReturn:
    """Show a table of the jobs, and the command for each that has failed and has not been started again."""
    rows, entries, unread = [["Job", "State", "Attempt", "PCs", "Age", "Last line"]], [], []
    latest: dict[str, tuple[Job, JobRecord]] = {}  # for each command line
    never_ran: dict[str, JobRecord] = {}
    for job in folder.all_jobs():
        try:
            record = job.read()
            last = "" if screen.json else _last_line(job, record)
        except Problem as problem:
            unread.append(replace(problem.on(screen.pc), severity="warning"))
            continue
        rows.append([job.id, record.state, str(record.attempt), _pcs_of(record), _age(record), last])
        entries.append(_as_json(job, record))
        if record.never_ran:
            never_ran |= {job.id: record} if record.resume else {}
        elif not any(record.resume.endswith(f" {later}") for later in latest):  # as with the words of --resume-with
            latest.setdefault(record.command, (job, record))
    screen.fields["jobs"] = entries
    if entries:
        _show_table(screen, rows)
    else:
        screen.say("This PC has no jobs. `wslddp run --detach train.py` starts one.")
    for index, (job, record) in enumerate(latest.values()):
        if record.state == "failed" and record.resume and (index == 0 or record.status is None):
            _say_how_to_resume(screen, job, record)
    if never_ran:
        _say_what_never_ran(screen, never_ran)
    screen.findings(unread)
    screen.finish(unread)


def show_log(screen: Screen, job: Job, *, follow: bool) -> NoReturn:
    """Show a job's log. The exit status is that of showing it, however the job has ended."""
    job.read()
    if screen.json:
        while follow and job.is_alive:
            time.sleep(0.2)
        outputs = reading.outputs(job, every_attempt=True).items()
        screen.fields["job"] = job.id
        screen.fields["output"] = [
            {"pc": pc or screen.pc, "text": data.decode(errors="replace")} for pc, data in outputs
        ]
        screen.finish([])
    viewer = Viewer(screen, job, all_to_stdout=True)
    try:
        if follow:
            for _ in viewer.follow(job):
                pass
        else:
            for event in log.stored_events(job):
                viewer.show(event)
    except KeyboardInterrupt:
        viewer.finish()
        screen.say()
        if job.is_alive:
            screen.say(f"The job goes on. `wslddp stop {job.id}` ends it.")
        screen.finish([], INTERRUPTED)
    viewer.finish()
    if (record := job.read()).state == "failed" and record.status is None:
        screen.say()
        screen.say("The log ends here, since the job was cut off. `wslddp jobs` says how to go on.")
    screen.finish([])


def _wait_for_its_end(screen: Screen, job: Job) -> None:
    """Wait, for as long as the job shows that it is at work, as when it brings its results here."""
    last, deadline = "", 0.0
    while job.is_alive:
        if (line := reading.last_line(job)) != last or not deadline:
            last, deadline = line, time.monotonic() + _STOPS_WITHIN
        if time.monotonic() > deadline:
            raise Problem("job-not-stopping", job=job.id)
        screen.progress(f"Stopping job {job.id}... {last}")
        time.sleep(0.2)


def _mention_the_pause(records: Iterable[JobRecord], screen: Screen) -> None:
    if borrowers := sorted({record.borrower for record in records if record.borrower and record.state == "stopped"}):
        screen.say(
            f"That has ended it on {listed(borrowers)} too. To have this PC back for a while, and let such a job go "
            "on later or without it, use `wslddp serve --pause 3h`."
        )


def stop(screen: Screen, job: Job) -> NoReturn:
    screen.fields["job"] = job.id
    if job.is_alive:
        job.ask_to_end(interrupts.STOP)
        _wait_for_its_end(screen, job)
        record = job.read()
        screen.say(f"Job {job.id} is stopped." if record.state == "stopped" else f"Job {job.id} has {record.state}.")
        _mention_the_pause([record], screen)
    else:
        screen.say(f"Job {job.id} has ended already: it has {job.read().state}.")
        for other in folder.all_jobs():
            with suppress(Problem):
                if other.read().is_active:
                    screen.say(f"Job {other.id} still runs. `wslddp stop {other.id}` ends it.")
    screen.fields["state"] = job.read().state
    screen.finish([])


def _is_queued(job: Job) -> bool:
    with suppress(Problem):
        return job.read().phase == "queued"
    return False


def stop_all(screen: Screen) -> NoReturn:
    """End every job. The queue is emptied first, so that none of it starts on a PC that has become free."""
    alive = [job for job in folder.all_jobs() if job.is_alive]
    queued = list(filter(_is_queued, alive))
    for batch in (queued, [job for job in alive if job not in queued]):
        for job in batch:
            job.ask_to_end(interrupts.STOP)
        for job in batch:
            _wait_for_its_end(screen, job)
    states = {job.id: job.read().state for job in reversed(alive)}
    stopped = [number for number, state in states.items() if state == "stopped"]
    if stopped:
        screen.say(
            f"Job {stopped[0]} is stopped." if len(stopped) == 1 else f"Jobs {first_few(stopped, 8)} are stopped."
        )
    for number in (each for each in states if each not in stopped):
        screen.say(f"Job {number} has {states[number]}.")
    _mention_the_pause((job.read() for job in alive), screen)
    if not alive:
        screen.say("No job runs or waits on this PC.")
    screen.fields["jobs"] = [{"id": number, "state": state} for number, state in states.items()]
    screen.finish([])
