"""Trains a compiled model, and prints how many graphs torch has compiled.

compiled.py around-ddp|whole-graph|in-place
"""

import json
import os
import sys

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

way, compilations = sys.argv[1], []


def backend(graph, _inputs):
    compilations.append(graph)
    return graph.forward


class Network(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(4, 4)

    def forward(self, inputs):
        return self.layer(inputs).tanh()


dist.init_process_group("gloo")
model = network = Network()
if way == "around-ddp":  # as Accelerate has it
    model = torch.compile(DistributedDataParallel(network), backend=backend)
elif way == "whole-graph":
    model = torch.compile(network, backend=backend, fullgraph=True)
else:
    network.compile(backend=backend, fullgraph=True)
optimizer = torch.optim.SGD(network.parameters(), 0.1)
frames = []
for _ in range(16):
    model(torch.ones(3, 4)).sum().backward()
    optimizer.step()
    frames.append(torch._dynamo.utils.counters["frames"]["total"])
late = frames[-1] - frames[3]  # bench does not time the first four steps
print(json.dumps({"case": way, "graphs": len(compilations), "compiled_while_timed": late}), flush=True)
dist.barrier()
os._exit(0)
