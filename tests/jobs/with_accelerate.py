"""One training step with Accelerate, on CPUs."""

import torch
from accelerate import Accelerator

accelerator = Accelerator(cpu=True)
model = accelerator.prepare(torch.nn.Linear(4, 1))
accelerator.backward(model(torch.ones(1, 4)).sum())
total = accelerator.reduce(torch.tensor([accelerator.process_index + 1]))
print(f"rank {accelerator.process_index} of {accelerator.num_processes}, sum {total.item()}", flush=True)
accelerator.end_training()
