"""Small DDP jobs that each do something that a traffic option has to be ready for. They know nothing of wslddp.

    odd_scripts.py CASE...

Each case prints a line of JSON, with its weights' fingerprint, its last loss against its first, and more.
"""

import copy
import gc
import hashlib
import json
import os
import pickle
import sys
import time

import torch
import torch.distributed as dist
from torch.distributed.optim import ZeroRedundancyOptimizer
from torch.nn.parallel import DistributedDataParallel

torch.set_num_threads(1)
dist.init_process_group("gloo")
RANK, STEPS, WIDTH = dist.get_rank(), 24, 48
IS_LAST = dist.get_world_size() - 1 == RANK


def sent():
    with open("/proc/self/io") as counts:
        return int(counts.read().split("wchar:")[1].split()[0])


class Job:
    def __init__(self, dtype=torch.float32, width=WIDTH, prepare=lambda network: None, **options):
        torch.manual_seed(0)
        layers = torch.nn.Linear(width, width), torch.nn.Tanh(), torch.nn.Linear(width, width)
        self.network = torch.nn.Sequential(*layers).to(dtype)
        prepare(self.network)
        self.model = DistributedDataParallel(self.network, **options)
        self.weights = list(self.network.parameters())
        self._data, self._losses = torch.Generator().manual_seed(RANK), []
        self._dtype, self._width = dtype, width

    def loss(self):
        inputs = torch.randn(32, self._width, generator=self._data).to(self._dtype)
        loss = torch.nn.functional.mse_loss(self.model(inputs), 0.5 * inputs)
        self._losses.append(loss.item())
        return loss

    def backward(self):
        self.network.zero_grad()
        self.loss().backward()

    def train(self, steps=STEPS, after_step=lambda: None):
        optimizer = torch.optim.Adam(self.weights, 1e-2)
        for _ in range(steps):
            self.backward()
            optimizer.step()
            after_step()
        return self

    def result(self, **more):
        digest = hashlib.sha256(repr([each.tolist() for each in self.weights]).encode()).hexdigest()[:16]
        return {"weights": digest, "loss": self._losses[-1] / self._losses[0], **more}


def plain():
    return Job().train().result()


def bfloat16():
    return Job(torch.bfloat16).train().result()


def traffic():
    job = Job(width=256).train(2)
    before = sent()
    return job.train(4).result(sent=sent() - before)


def _with_master_weights(make_step):
    job = Job()
    masters = [each.detach().clone() for each in job.weights]
    step = make_step(masters)
    for _ in range(200 if make_step is _by_hand else STEPS):
        job.backward()
        for master, each in zip(masters, job.weights):
            master.grad = each.grad.clone()
        step()
        for master, each in zip(masters, job.weights):
            each.data.copy_(master)
    return job.result()


def _by_hand(masters):
    return lambda: [each.sub_(each.grad) for each in masters]


def master_weights():
    return _with_master_weights(lambda masters: torch.optim.Adam(masters, 1e-2).step)


def master_weights_by_hand():
    return _with_master_weights(_by_hand)


def zero():
    job = Job()
    optimizer = ZeroRedundancyOptimizer(job.weights, torch.optim.Adam, lr=1e-2)
    for _ in range(STEPS):
        job.backward()
        optimizer.step()
    return job.result()


def unused():
    """One parameter is never used, and the others share a bucket with it."""

    def prepare(network):
        network.spare = torch.nn.Parameter(torch.ones(70, 70))

    job = Job(prepare=prepare, find_unused_parameters=True).train()
    return job.result(spare=job.network.spare.unique().tolist())


def two_optimisers():
    """One rank overflows, first everywhere and then in one parameter. Each optimiser skips as GradScaler has it."""
    job, skipped = Job(bucket_cap_mb=0.001), []
    optimizers = [torch.optim.Adam(job.network[layer].parameters(), 1e-2) for layer in (0, 2)]
    job.weights[-1].register_hook(lambda gradient: gradient * float("inf") if IS_LAST and step == 14 else gradient)
    for step in range(STEPS + 2):
        job.network.zero_grad()
        (job.loss() * (float("inf") if IS_LAST and step == 7 else 1)).backward()
        for number, optimizer in enumerate(optimizers):
            if all(each.grad.isfinite().all() for each in optimizer.param_groups[0]["params"]):
                optimizer.step()
            else:
                skipped.append([step, number])
        dist.all_reduce(torch.zeros(1))
    dist.barrier()
    return job.result(skipped=skipped)


def skips_alone():
    """One rank skips steps, as if its gradient's norm were too large, and all log before and after each step."""
    job = Job()
    optimizer = torch.optim.Adam(job.weights, 1e-2)
    for step in range(1, STEPS + 1):
        job.backward()
        dist.all_reduce(torch.zeros(3))
        if not (IS_LAST and step in (6, 8, 16, STEPS)):
            optimizer.step()
        dist.broadcast_object_list(["a log"])
    return job.result()


def accumulates():
    job = Job()
    optimizer = torch.optim.Adam(job.weights, 1e-2)
    for _ in range(STEPS):
        job.backward()
        job.loss().backward()
        job.loss().backward()
        optimizer.step()
    return job.result()


def drops_the_wrapper():
    job = Job().train(STEPS + 3)
    del job.model
    gc.collect()
    dist.barrier()
    return job.result()


def ignored_and_buffers():
    def prepare(network):
        network.register_buffer("table", torch.zeros(100_000))
        network._ddp_params_and_buffers_to_ignore = ["2.bias"]

    job = Job(prepare=prepare)
    before = sent()
    job.train(after_step=lambda: job.network.table.add_(RANK))
    own = job.weights.pop()
    return job.result(sent=sent() - before, own=own.sum().item(), table=job.network.table[0].item())


def pickles():
    job = Job().train()
    copy.deepcopy(job.model)
    return job.result(names_wslddp=b"wslddp" in pickle.dumps(job.model))


def joins():
    job = Job()
    with job.model.join():
        job.train(STEPS + 10 * IS_LAST)
    return job.result()


def subgroups():
    return Job(process_group=dist.new_subgroups(2)[0]).train().result()


def bucket_sizes():
    return {"chosen": Job().model.bucket_bytes_cap, "own": Job(bucket_cap_mb=7).model.bucket_bytes_cap}


def a_late_rank():
    """Measures whether the backward pass comes to its first layer before the last rank has even begun."""
    job, times = Job(bucket_cap_mb=0.001).train(12), {}
    job.weights[0].register_hook(lambda _: times.setdefault("at_the_first_layer", time.time()) and None)
    loss = job.loss()
    time.sleep(2 * IS_LAST)
    times["begins"] = time.time()
    loss.backward()
    return times


def last_bits_differ():
    job = Job()
    return job.train(40, lambda: job.weights[0].data.mul_(1 + 2e-7 * RANK)).result()


def drifts_apart():
    job = Job()
    return job.train(40, lambda: job.weights[0].data.mul_(1 - 0.02 * RANK)).result()


def long_run():
    """Gives the error of the gradients of a long run, in which the ranks' own gradients are far apart."""
    job = Job(width=16)
    total, wanted = [0, 0], torch.linspace(-1, 1, 16) / 100
    job.weights[2].register_hook(lambda _: wanted.outer(wanted) * 100 + (RANK - 0.5) * torch.eye(16))
    job.weights[3].register_hook(lambda _: wanted + (RANK - 0.5) / 10)
    for _ in range(400):
        job.backward()
        total = [before + each.grad / 400 for before, each in zip(total, job.weights[2:])]
    error = (job.weights[3].grad - wanted).norm() / wanted.norm()
    return {"small": error.item(), "matrix": (total[0] - wanted.outer(wanted) * 100).norm().item()}


for case in sys.argv[1:]:
    print(json.dumps({"case": case, **globals()[case]()}), flush=True)
dist.all_reduce(torch.zeros(1))
os._exit(0)
