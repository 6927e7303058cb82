"""Trains, saves and resumes as a library does it by default, and prints a hash of the weights.

saving_library.py lightning|deepspeed|shards|async-shards EPOCHS PAUSE
"""

import hashlib
import os
import re
import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist

library, epochs, pause = sys.argv[1], int(sys.argv[2]), float(sys.argv[3])
rank, ranks = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
torch.manual_seed(0)
network = torch.nn.Sequential(torch.nn.Linear(256, 256), torch.nn.Tanh(), torch.nn.Linear(256, 256))
data = torch.randn(ranks * 8 * 4, 256)


def say(text):
    os.write(1, f"rank {rank}: {text}\n".encode())


def newest(pattern):
    return max(Path().glob(pattern), key=lambda path: int(re.findall(r"\d+", path.name)[-1]), default=None)


def loss_of(model, batch):
    time.sleep(pause)
    return (model(batch) - batch).square().mean()


def with_lightning():
    import lightning

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.network = network

        def on_train_start(self):
            say(f"starts after step {self.global_step}")

        def training_step(self, batch):
            self.log("loss", loss := loss_of(self.network, batch))
            return loss

        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters())

    devices = int(os.environ["LOCAL_WORLD_SIZE"])
    trainer = lightning.Trainer(
        accelerator="cpu", num_nodes=ranks // devices, devices=devices, strategy="ddp", max_epochs=epochs
    )
    loader = torch.utils.data.DataLoader(data, batch_size=4)
    trainer.fit(Model(), loader, ckpt_path=newest("lightning_logs/*/checkpoints/*.ckpt"))


def with_deepspeed():
    import deepspeed

    deepspeed.ops.__compatible_ops__.clear()  # or each new PC would compile for minutes
    deepspeed.init_distributed("gloo")
    config = {"train_micro_batch_size_per_gpu": 4, "zero_optimization": {"stage": 1}}
    engine, *_ = deepspeed.initialize(model=network, optimizer=torch.optim.Adam(network.parameters()), config=config)
    engine.load_checkpoint("out")
    say(f"starts after step {engine.global_steps}")
    for _ in range(engine.global_steps // 8, epochs):
        for batch in data[rank::ranks].split(4):
            engine.backward(loss_of(engine, batch))
            engine.step()
        engine.save_checkpoint("out")


def with_shards(in_the_background=False):
    import torch.distributed.checkpoint as dcp
    from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict

    dist.init_process_group("gloo")
    model, optimizer = torch.nn.parallel.DistributedDataParallel(network), torch.optim.Adam(network.parameters())
    for_saving, saving, done = dist.new_group(), None, 0

    def state():
        return dict(zip(("model", "optimizer"), get_state_dict(model, optimizer), strict=True))

    if last := newest("out/epoch-*"):
        dcp.load(loaded := state(), checkpoint_id=last)
        set_state_dict(model, optimizer, model_state_dict=loaded["model"], optim_state_dict=loaded["optimizer"])
        done = int(last.name[6:])
    say(f"starts after step {8 * done}")
    for epoch in range(done + 1, epochs + 1):
        for batch in data[rank::ranks].split(4):
            loss_of(model, batch).backward()
            optimizer.step()
            optimizer.zero_grad()
        if saving:
            saving.result()
        if in_the_background:
            saving = dcp.async_save(state(), checkpoint_id=f"out/epoch-{epoch}", process_group=for_saving)
        else:
            dcp.save(state(), checkpoint_id=f"out/epoch-{epoch}")
    if saving:
        saving.result()


{
    "lightning": with_lightning,
    "deepspeed": with_deepspeed,
    "shards": with_shards,
    "async-shards": lambda: with_shards(True),
}[library]()
say(f"weights {hashlib.sha256(repr([each.tolist() for each in network.parameters()]).encode()).hexdigest()[:16]}")
dist.barrier()
os._exit(0)
