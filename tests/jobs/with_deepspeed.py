"""One training step with DeepSpeed, on CPUs."""

import deepspeed
import torch

deepspeed.ops.__compatible_ops__.clear()  # or each new PC would compile for minutes
deepspeed.init_distributed("gloo")
model = torch.nn.Linear(4, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
engine, *_ = deepspeed.initialize(model=model, optimizer=optimizer, config={"train_micro_batch_size_per_gpu": 1})
engine.backward(engine(torch.ones(1, 4)).sum())
engine.step()
total = torch.tensor([engine.global_rank + 1])
torch.distributed.all_reduce(total)
print(f"rank {engine.global_rank} of {engine.world_size}, sum {total.item()}", flush=True)
