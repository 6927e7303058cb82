"""A loop that overwrites out/model.pt and then out/optimizer.pt. It resumes only with --resume, which needs both.

    two_files.py STEPS [--resume] [--pause SECONDS] [--stall STEP] [--spoil STEP]

With --stall, the first attempt stops for good between the two files of that step's save. With --spoil, it writes a
save that is whole and does not load, and is killed some steps later.
"""

import argparse
import hashlib
import os
import time
from pathlib import Path

import torch
import torch.distributed as dist

parser = argparse.ArgumentParser()
parser.add_argument("steps", type=int)
parser.add_argument("--resume", action="store_true")
parser.add_argument("--pause", type=float, default=0.05)
parser.add_argument("--stall", type=int, default=-9)
parser.add_argument("--spoil", type=int, default=-9)
options = parser.parse_args()
dist.init_process_group("gloo")
rank, out, attempt = dist.get_rank(), Path("out"), int(os.environ["WSLDDP_ATTEMPT"])
torch.manual_seed(0)
network = torch.nn.Linear(16, 16)
optimizer, done = torch.optim.Adam(network.parameters()), 0


def say(text):
    os.write(1, f"rank {rank}: {text}\n".encode())


if options.resume:
    done, state = torch.load(out / "model.pt")
    network.load_state_dict(state)
    optimizer.load_state_dict(torch.load(out / "optimizer.pt"))
say(f"starts after step {done} in attempt {attempt}")
model = torch.nn.parallel.DistributedDataParallel(network)
for step in range(done + 1, options.steps + 1):
    optimizer.zero_grad()
    model(torch.randn(4, 16, generator=torch.Generator().manual_seed(100 * step + rank))).square().mean().backward()
    optimizer.step()
    time.sleep(options.pause)
    if (attempt, step) == (1, options.spoil + 8):
        os.kill(os.getpid(), 9)
    if rank == 0 and step % 10 == 0:
        out.mkdir(exist_ok=True)
        torch.save((step, {} if (attempt, step) == (1, options.spoil) else network.state_dict()), out / "model.pt")
        if (attempt, step) == (1, options.stall):
            say("is in the middle of a save")
            time.sleep(600)
        time.sleep(8 * options.pause)
        torch.save(optimizer.state_dict(), out / "optimizer.pt")
        say(f"saved step {step}")
say(f"weights {hashlib.sha256(repr([each.tolist() for each in network.parameters()]).encode()).hexdigest()[:16]}")
dist.barrier()
os._exit(0)
