"""A job whose pace is known, since it sleeps in place of computing. It knows nothing of wslddp.

A sample takes 10 ms, or 20 on the PC that SLOW_PC names. At its end, rank 0 prints the samples a second of all ranks.
"""

import argparse
import contextlib
import os
import socket
import time
from pathlib import Path

import torch
import torch.distributed as dist

parser = argparse.ArgumentParser()
parser.add_argument("steps", type=int)
parser.add_argument("--width", type=int, default=512)
parser.add_argument("--accumulate", type=int, default=1)
parser.add_argument("--total-batch", type=int, help="is divided among the ranks")
parser.add_argument("--out", default="out")
parser.add_argument("--no-optimiser", action="store_true")
arguments = parser.parse_args()

dist.init_process_group("gloo")
ranks, checkpoint = dist.get_world_size(), Path(arguments.out, "last.pt")
if checkpoint.parent.exists():
    assert checkpoint.read_text() == "precious", "this run has found what an earlier one has saved"
    checkpoint.write_text("overwritten")
batch = arguments.total_batch // ranks if arguments.total_batch else 16
seconds = batch * (0.02 if socket.gethostname() == os.environ.get("SLOW_PC") else 0.01)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(arguments.width, arguments.width))
optimizer = None if arguments.no_optimiser else torch.optim.SGD(model.parameters(), 0.01)
for step in range(-2, arguments.steps):
    if step == 0:
        started = time.perf_counter()
    for left in reversed(range(arguments.accumulate)):
        with model.no_sync() if left else contextlib.nullcontext():
            loss = model(torch.randn(batch, arguments.width)).square().mean()
            time.sleep(seconds)
            loss.backward()
    if optimizer:
        optimizer.step()
    model.zero_grad()
if dist.get_rank() == 0:
    print("rate", arguments.steps * arguments.accumulate * batch * ranks / (time.perf_counter() - started), flush=True)
dist.barrier()
os._exit(0)
