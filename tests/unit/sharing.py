"""--share between real folders and real agents. The test plays the script, and says when each watcher looks."""

import io
import os
import pickle
import secrets
import shutil
import time
import zipfile
from contextlib import ExitStack
from functools import partial

from tests.unit.folders import Line, files_in
from wslddp.files.messages import Give
from wslddp.files.saves import exchange
from wslddp.files.saves.agreed import Ranges
from wslddp.files.saves.clock import Reading
from wslddp.files.saves.copying import copy_the_save
from wslddp.files.saves.folder import SharedFolder
from wslddp.files.saves.layout import Layout
from wslddp.files.saves.newest import SaveCopy
from wslddp.files.saves.watcher import Watcher


def weights(step, rank=0):
    """Content in a format that shows nothing."""
    return f"{step:04} {rank} " * 100


def archive(step):
    """Content that shows whether it is whole."""
    with zipfile.ZipFile(data := io.BytesIO(), "w") as file:
        file.writestr(zipfile.ZipInfo("archive/data.pkl"), pickle.dumps(weights(step)))
    return data.getvalue().decode("latin-1")


def until_the_next_tick(folder):
    """Wait until a file's time of change shows that it is later than all before. That clock is coarse."""
    (probe := folder / "tick").touch()
    before = probe.stat().st_ctime_ns
    while probe.stat().st_ctime_ns == before:
        time.sleep(0.001)
        probe.touch()
    probe.unlink()


class Quiet:
    def say(self, text=""): ...
    def progress(self, text): ...


class Pc:
    def __init__(self, folder):
        self.name, self.folder, self.out = folder.name, folder, folder / "out"
        self.now = 10**18 + ord(self.name)  # its clock, in nanoseconds, which no other PC's ever equals
        self.taken, self.most_requests = 0, float("inf")
        self.reading, self.watcher, self.open_files, self.has_lacked_room = Reading(), None, ExitStack(), False
        folder.mkdir(parents=True)

    def write(self, path, content, *, mode="wb", stays_open=False):
        (full := self.out / path).parent.mkdir(parents=True, exist_ok=True)
        file = self.open_files.enter_context(open(full, mode, buffering=0))  # noqa: SIM115
        file.write(content.encode("latin-1"))
        self.now += 10**6
        os.utime(full, ns=(self.now, self.now))
        if not stays_open:
            file.close()

    def remove(self, path):
        shutil.rmtree(self.out / path) if (self.out / path).is_dir() else (self.out / path).unlink()

    def step(self):
        self.now, before = self.now + 10**6, self.reading
        counts = {"fewest": before.most + 1, "most": before.most + 1, "last_step_ns": self.now}
        self.read_as(first_step_ns=before.first_step_ns or self.now, **counts)

    def read_as(self, **changes):
        self.reading = Reading(**vars(self.reading) | changes)

    def look(self):
        self.watcher.look()
        self.watcher.keep_spares()

    @property
    def files(self):
        return files_in(self.out)

    @property
    def set_aside(self):
        return sorted(files_in(self.folder / ".wslddp/share/out/set-aside").values())


class _Controller:
    """What one PC's watcher hears of it."""

    def __init__(self, ranges, rank, pc):
        self._ranges, self._rank, self._pc = ranges, rank, pc

    def agreed(self):
        return self._ranges.agreed

    def proven(self, ranges):
        self._ranges.hear(self._rank, ranges)

    def lacks_room(self):
        self._pc.has_lacked_room = True


class Group:
    """The first PC is the controller."""

    def __init__(self, folder, count):
        self.pcs, self.running = [Pc(folder / name) for name in "ABC"[:count]], []
        self.findings, self.outcome = [], None
        self.copy, self.keeps_a_copy = SaveCopy(str(self.pcs[0].folder), "out"), False
        self.new_job()

    def new_job(self):
        self.job = secrets.token_hex(8)

    def _exchange(self, pcs, run):
        with ExitStack() as lines:
            lines_to = {pc: lines.enter_context(Line(pc.folder, most_requests=pc.most_requests)) for pc in pcs}
            participants = [exchange.Participant(pc.name, str(pc.folder), line.ask) for pc, line in lines_to.items()]
            home = pcs.index(self.pcs[0]) if self.pcs[0] in pcs else 0
            this = exchange.Exchange("out", participants, home, self.job, Quiet(), self.copy)
            self.findings = this.findings
            self.outcome = run(this)
        for pc, line in lines_to.items():
            pc.taken += line.taken
        return [(item.variant or item.code, item.pc) for item in this.findings]

    def share(self, pcs=None, swap=""):
        """Compare the folders as before an attempt. Gives what was said: each finding's variant or code, and its PC."""
        pcs = pcs or self.pcs
        return self._exchange(pcs, lambda this: this.before_an_attempt(len(pcs), swap, keeps_a_copy=self.keeps_a_copy))

    def bring_home(self, pcs=None):
        return self._exchange(pcs or self.pcs, exchange.Exchange.bring_home)

    def begin(self, pcs=None, *, swap="", has_optimiser=True):
        said, self.running, self.ranges = self.share(pcs, swap), pcs or self.pcs, Ranges()
        for rank, pc in enumerate(self.running):
            pc.reading = Reading(pids=(os.getpid(),) * has_optimiser, layout=Layout(*[len(self.running)] * 2))
            folder, controller = SharedFolder(str(pc.folder), "out"), _Controller(self.ranges, rank, pc)
            pc.watcher = Watcher(folder, lambda pc=pc: pc.reading, controller)
            pc.watcher.keep_spares()
        return said

    def copy_the_save(self, meanwhile=lambda: None):
        """Do as the controller does while an attempt runs. `meanwhile` happens before any content is given."""
        things_to_do = [meanwhile]

        def ask(line, request, expected):
            while isinstance(request, Give) and things_to_do:
                things_to_do.pop()()
            return line.ask(request, expected)

        with ExitStack() as lines:
            asks = {pc: partial(ask, lines.enter_context(Line(pc.folder))) for pc in self.running}
            pcs = [exchange.Participant(pc.name, str(pc.folder), each) for pc, each in asks.items()]
            return copy_the_save(self.copy, self.copy.read(), "out", pcs, self.pcs[0].name, self.ranges.agreed)

    def look(self):
        for pc in self.running:
            pc.look()

    def train(self, steps=2):
        self.look()
        for _ in range(steps):
            for pc in self.running:
                pc.step()
            self.look()

    def _end(self, end):
        for pc in self.running:
            pc.open_files.close()
            os.utime(pc.watcher.pulse_path)
            end(pc.watcher)
        until_the_next_tick(self.pcs[0].folder)

    def kill(self):
        self._end(lambda watcher: watcher.let_go())

    def stop(self):
        self._end(lambda watcher: watcher.finish(has_succeeded=False))

    def succeed(self):
        self._end(lambda watcher: watcher.finish(has_succeeded=True))
