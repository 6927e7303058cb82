"""One training step with Ray Train, with a worker on each of two PCs. Its argument is a folder that both can write."""

import socket
import sys
from pathlib import Path

import ray.train.torch
import torch


def work(config):
    model = ray.train.torch.prepare_model(torch.nn.Linear(4, 1))
    model(torch.ones(1, 4)).sum().backward()
    rank, size = torch.distributed.get_rank(), torch.distributed.get_world_size()
    total = torch.tensor([rank + 1])
    torch.distributed.all_reduce(total)
    Path(config["folder"], f"{socket.gethostname()}.txt").write_text(f"rank {rank} of {size}, sum {total.item()}")


ray.init("auto")
ray.train.torch.TorchTrainer(
    work,
    train_loop_config={"folder": sys.argv[1]},
    scaling_config=ray.train.ScalingConfig(num_workers=2, placement_strategy="STRICT_SPREAD"),
    run_config=ray.train.RunConfig(storage_path=sys.argv[1]),
).fit()
