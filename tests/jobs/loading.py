"""A job that loads through a DataLoader, and sleeps in place of computing. It knows nothing of wslddp.

SLOWNESS, as in LINK=2,BOX=3, says on which PCs a sample takes longer. Rank 0 prints the samples a second after step 40.
"""

import argparse
import os
import socket
import time

import torch
import torch.distributed as dist
from torch.utils.data import DataLoader, DistributedSampler

parser = argparse.ArgumentParser()
parser.add_argument("steps", type=int)
parser.add_argument("--width", type=int, default=64)
parser.add_argument("--batch", type=int, default=16)
parser.add_argument("--seconds", type=float, default=0.005, help="for a sample")
parser.add_argument("--room", type=int, default=999, help="samples that fit the GPU")
options = parser.parse_args()

dist.init_process_group("gloo")
slowness = dict(each.split("=") for each in os.environ.get("SLOWNESS", "").split(",") if each)
seconds, ranks = options.seconds * float(slowness.get(socket.gethostname(), 1)), dist.get_world_size()
data = range(options.steps * options.batch * ranks)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(options.width, options.width))
optimizer = torch.optim.SGD(model.parameters(), 0.01)
for step, batch in enumerate(DataLoader(data, options.batch, sampler=DistributedSampler(data))):
    if step == 40:
        started = time.perf_counter()
    if len(batch) > options.room:
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")
    loss = model(torch.randn(len(batch), options.width)).square().mean()
    time.sleep(len(batch) * seconds)
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
if dist.get_rank() == 0 and options.steps > 40:
    print("rate", (options.steps - 40) * options.batch * ranks / (time.perf_counter() - started), flush=True)
dist.barrier()
os._exit(0)
