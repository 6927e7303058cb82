"""One epoch with Lightning's Trainer, on the CPUs of two PCs."""

import lightning
import torch


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(4, 1)

    def training_step(self, batch):
        return self.layer(batch).sum()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)

    def on_train_end(self):
        total = int(self.all_gather(self.global_rank + 1).sum())
        print(f"rank {self.global_rank} of {self.trainer.world_size}, sum {total}", flush=True)


trainer = lightning.Trainer(accelerator="cpu", num_nodes=2, devices=1, strategy="ddp", max_epochs=1, barebones=True)
trainer.fit(Model(), torch.utils.data.DataLoader(torch.ones(8, 4), batch_size=2))
