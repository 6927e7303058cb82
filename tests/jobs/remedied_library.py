"""Trains an odd number of steps with Accelerate, Lightning, FSDP or DeepSpeed, and prints a hash of the weights."""

import hashlib
import os
import sys

import torch

torch.manual_seed(0)
network = torch.nn.Sequential(torch.nn.Linear(128, 128), torch.nn.Tanh(), torch.nn.Linear(128, 128))
loader = torch.utils.data.DataLoader(torch.randn(2 * 23 * 4, 128), batch_size=4)


def with_accelerate():
    from accelerate import Accelerator

    accelerator = Accelerator(cpu=True, gradient_accumulation_steps=2)
    model, optimizer, batches = accelerator.prepare(network, torch.optim.Adam(network.parameters()), loader)
    for batch in [*batches, *batches]:
        with accelerator.accumulate(model):
            accelerator.backward(model(batch).square().mean())
            optimizer.step()
            optimizer.zero_grad()
    accelerator.wait_for_everyone()


def with_lightning():
    import lightning

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.network = network

        def training_step(self, batch):
            return self.network(batch).square().mean()

        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters())

    pcs = int(os.environ["WORLD_SIZE"])
    options = {"accelerator": "cpu", "num_nodes": pcs, "devices": 1, "strategy": "ddp", "max_epochs": 1}
    lightning.Trainer(**options, barebones=True).fit(Model(), loader)


def with_fsdp():
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.fsdp import fully_shard

    fully_shard(network, mesh=init_device_mesh("cpu", (int(os.environ["WORLD_SIZE"]),)))
    optimizer = torch.optim.Adam(network.parameters())
    for batch in loader:
        network(batch).sum().backward()
        optimizer.step()


def with_deepspeed():
    import deepspeed

    deepspeed.ops.__compatible_ops__.clear()  # or each new PC would compile for minutes
    deepspeed.init_distributed("gloo")
    optimizer, config = torch.optim.SGD(network.parameters(), lr=0.01), {"train_micro_batch_size_per_gpu": 4}
    engine, *_ = deepspeed.initialize(model=network, optimizer=optimizer, config=config)
    for batch in loader:
        engine.backward(engine(batch).square().mean())
        engine.step()


globals()[f"with_{sys.argv[1]}"]()
if sys.argv[1] != "fsdp":
    weights = repr([each.tolist() for each in network.parameters()])
    print(f"weights {hashlib.sha256(weights.encode()).hexdigest()[:16]}", flush=True)
torch.distributed.barrier()
os._exit(0)
