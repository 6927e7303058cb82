"""Start a script's workers on loopback, with a traffic option, as if they were on several PCs."""

import json
import os
import socket
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from wslddp.inside import report
from wslddp.inside.traffic import python_path

JOBS = Path(__file__).parents[1] / "jobs"


@dataclass
class Workers:
    statuses: list
    lines: list  # of JSON, for each rank
    stderr: str
    reports: list

    def results(self, case):
        """What each rank has printed for a case."""
        rows = [row for lines in self.lines for row in lines if row["case"] == case]
        assert len(rows) == len(self.lines), self.stderr
        return rows

    def seen(self, case, what):
        """The different values that the ranks have printed."""
        values = [row[what] for row in self.results(case)]
        return [value for index, value in enumerate(values) if value not in values[:index]]


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def run_workers(option, words, pcs=(0, 1), python=sys.executable, variables=None, timeout=240):
    """`pcs` has each rank's PC. A variable's value may be a list, which has each rank's."""
    script, *arguments = words.split()
    with tempfile.TemporaryDirectory() as folder:
        job = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": _free_port(), "WORLD_SIZE": len(pcs)}
        job |= {"GLOO_SOCKET_IFNAME": "lo", "WSLDDP_REMEDY": option, report.VARIABLE: folder, **python_path({})}
        running = []
        for rank, pc in enumerate(pcs):
            own = {"RANK": rank, "GROUP_RANK": pc, "LOCAL_RANK": pcs[:rank].count(pc)}
            own |= {"LOCAL_WORLD_SIZE": pcs.count(pc), "OMP_NUM_THREADS": 1}
            own |= {name: each[rank] if isinstance(each, list) else each for name, each in (variables or {}).items()}
            env = os.environ | {name: str(value) for name, value in (job | own).items()}
            with open(f"{folder}/{rank}.out", "w") as out, open(f"{folder}/errors", "a") as errors:
                running.append(
                    subprocess.Popen([python, JOBS / script, *arguments], env=env, stdout=out, stderr=errors)
                )
        try:
            statuses = [each.wait(timeout) for each in running]
        finally:
            for each in running:
                each.kill()
        outputs = [Path(folder, f"{rank}.out").read_text() for rank in range(len(pcs))]
        lines = [[json.loads(line) for line in output.splitlines() if line.startswith('{"')] for output in outputs]
        return Workers(statuses, lines, Path(folder, "errors").read_text(), report.read_all(folder))
