"""Trains five steps in some way, and prints a hash of the weights. It needs no torchrun.

counted.py plain|compiled-model|compiled-step|forks|saves-in-the-background|clock-breaks
"""

import hashlib
import os
import sys
import time

import torch

way = sys.argv[1]
torch.manual_seed(0)
model = network = torch.nn.Linear(4, 4)
optimizer = torch.optim.Adam(network.parameters())
step = optimizer.step
if way == "compiled-model":
    model = torch.compile(network, backend="eager", fullgraph=True)
if way == "compiled-step":
    step = torch.compile(lambda: optimizer.step(), backend="eager")
if way == "clock-breaks":
    time.clock_gettime_ns = None
if way == "forks":
    if os.fork() == 0:
        torch.optim.SGD(network.parameters()).step()
        os._exit(0)
    os.wait()
for _ in range(5):
    model(torch.ones(2, 4)).square().sum().backward()
    step()
if way.startswith("compiled"):
    counters = torch._dynamo.utils.counters
    print("graphs", counters["stats"]["unique_graphs"], "breaks", sum(counters["graph_break"].values()))
if way == "saves-in-the-background":
    import torch.distributed.checkpoint as dcp

    class Slow(dcp.FileSystemWriter):
        def finish(self, *arguments, **options):
            print("waiting", flush=True)
            input()
            super().finish(*arguments, **options)

    dcp.async_save(network.state_dict(), storage_writer=Slow("out"), no_dist=True).result()
print("weights", hashlib.sha256(network.weight.detach().numpy().tobytes()).hexdigest()[:16])
