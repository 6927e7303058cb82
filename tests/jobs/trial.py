"""One trial of a sweep. It needs no torch, and ends when the test lets it.

    trial.py NAME GATES [--fail]

It adds its PC's name to out/NAME/pcs, and ends once the folder GATES has a file NAME.
"""

import socket
import sys
import time
from pathlib import Path

name, gates = sys.argv[1], Path(sys.argv[2])
results = Path("out", name)
results.mkdir(parents=True, exist_ok=True)
with open(results / "pcs", "a") as file:
    print(socket.gethostname(), file=file)
print(f"trial {name} runs", flush=True)
(gates / f"{name}-on-{socket.gethostname()}").touch()
while not (gates / name).exists():
    time.sleep(0.1)
if "--fail" in sys.argv:
    raise ValueError("planted")
