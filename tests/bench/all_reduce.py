"""The bare job that verify and run are measured against."""

import os

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
dist.all_reduce(torch.ones(1))
dist.barrier()
dist.destroy_process_group()
os._exit(0)
