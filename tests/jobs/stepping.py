"""A plain DDP job that sleeps in place of computing, and saves on rank 0. It ends once any PC has a file `enough`.

On SLOW_PC a step's own work takes twice as long. Each rank says now and then what its steps have really taken.
"""

import argparse
import os
import shutil
import socket
import time
from pathlib import Path

import torch
import torch.distributed as dist

parser = argparse.ArgumentParser()
parser.add_argument("--steps", type=int, default=10**9)
parser.add_argument("--seconds", type=float, default=0.1)
parser.add_argument("--every", type=int, default=20)
parser.add_argument("--width", type=int, default=16)
parser.add_argument("--megabytes", type=int, default=0, help="that a save has besides the model")
parser.add_argument("--hang", type=int, default=-1, help="the step at which the last rank does, in the first attempt")
options = parser.parse_args()

dist.init_process_group("gloo")
rank, ranks, done = dist.get_rank(), dist.get_world_size(), 0
seconds = options.seconds * (2 if socket.gethostname() == os.environ.get("SLOW_PC") else 1)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(options.width, options.width))
optimizer = torch.optim.SGD(model.parameters(), 0.01)


def say(text):
    os.write(1, f"rank {rank} of {ranks}: {text}\n".encode())


def saves():
    return sorted(Path("out").glob("step-*"), key=lambda path: int(path.name[5:]))


def load_a_batch(step):
    if step == options.hang and rank == ranks - 1 and os.environ["WSLDDP_ATTEMPT"] == "1":
        time.sleep(9999)  # hangs here
    time.sleep(seconds)
    return torch.randn(4, options.width)


if saves():
    state = torch.load(saves()[-1] / "model.pt")
    model.load_state_dict(state["model"])
    done = state["step"]
say(f"starts after step {done}")
since = time.perf_counter()
for step in range(done + 1, options.steps + 1):
    model(load_a_batch(step)).square().mean().backward()  # waits here
    optimizer.step()
    optimizer.zero_grad()
    if step % options.every == 0:
        if rank == 0:
            Path(f"out/step-{step}").mkdir(parents=True)
            ballast = torch.full((options.megabytes * 250_000,), float(step))
            torch.save({"model": model.state_dict(), "step": step, "ballast": ballast}, f"out/step-{step}/model.pt")
            for old in saves()[:-2]:
                shutil.rmtree(old)
        say(f"step {step}, {(time.perf_counter() - since) / options.every:.4f} s each")
        since = time.perf_counter()
    dist.all_reduce(has_enough := torch.tensor(float(Path("enough").exists())))
    if has_enough:
        break
dist.barrier()
os._exit(0)
