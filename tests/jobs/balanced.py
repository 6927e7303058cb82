"""Scripts in float64 that know nothing of --balance. Each prints its final weights, and the batches that it has had.

balanced.py CASE...
"""

import contextlib
import itertools
import json
import os
import sys
import tempfile
import time

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, DistributedSampler, IterableDataset, TensorDataset

torch.set_default_dtype(torch.float64)
RANK, RANKS = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
seen = {}


def samples(count=203):
    inputs = torch.randn(count, 6)
    return TensorDataset(inputs, inputs.sum(1, keepdim=True).sin())


def network(*more):
    made = torch.nn.Sequential(torch.nn.Linear(6, 9), *more, torch.nn.Tanh(), torch.nn.Linear(9, 1))
    made.register_forward_pre_hook(lambda module, inputs: note(module, len(inputs[0])))
    return made


def note(module, size):
    seen.setdefault("sizes" if module.training else "evaluated", []).append(size)


def loader_of(data, size=8, **options):
    return DataLoader(data, size, sampler=DistributedSampler(data), **options)


def loop(batches_of, *, epochs=3, accumulate=1, after_a_pass=lambda *_: None, layers=()):
    model = DistributedDataParallel(network(*layers))
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    for epoch in range(epochs):
        for number, (inputs, targets) in enumerate(batches_of(epoch), 1):
            with contextlib.nullcontext() if number % accumulate == 0 else model.no_sync():
                outputs = model(inputs)
                ((outputs - targets).square().mean() + 0.01 * model.module[0].weight.square().sum()).backward()
            after_a_pass(model, outputs, epoch, number)
            if number % accumulate == 0:
                optimizer.step()
                optimizer.zero_grad()
    return model


def epochs_of(loader):
    return lambda epoch: (loader.sampler.set_epoch(epoch), loader)[1]


def plain():
    return loop(epochs_of(loader_of(samples())))


def workers():
    """The ranks draw unequally far ahead."""
    return loop(epochs_of(loader_of(samples(), num_workers=1 + RANK % 2, persistent_workers=True)), accumulate=2)


def new_loaders_and_a_resume():
    data = samples()
    return loop(lambda epoch: itertools.islice(loader_of(data), 5 if epoch == 1 else 0, None))


def prefetcher():
    loader = loader_of(samples())

    def one_ahead(epoch):
        batches = iter(epochs_of(loader)(epoch))
        ready = next(batches)
        for following in batches:
            yield ready
            ready = following
        yield ready

    return loop(one_ahead)


def evaluates():
    data = samples()
    held_out = DataLoader(data, 8, sampler=DistributedSampler(data, shuffle=False))

    def evaluate(model, outputs, epoch, number):
        for inputs, _ in held_out if number == 7 else ():
            with torch.no_grad():
                predicted = model.eval()(inputs)
            dist.all_gather([torch.empty_like(predicted) for _ in range(RANKS)], predicted)
        model.train()

    return loop(epochs_of(loader_of(data)), after_a_pass=evaluate)


def _gathering(when):
    def gather(model, outputs, epoch, number):
        if when(epoch, number):
            parts, whole = [torch.empty_like(outputs) for _ in range(RANKS)], torch.empty(RANKS * len(outputs), 1)
            dist.all_gather(parts, outputs.detach())
            dist.all_gather_into_tensor(whole, outputs.detach())
            seen["gathered"] = [len(whole), round(whole.sum().item(), 9), torch.equal(torch.cat(parts), whole)]

    return loop(epochs_of(loader_of(samples())), epochs=5, after_a_pass=gather)


def gathers():
    return _gathering(lambda *_: True)


def gathers_late():
    return _gathering(lambda *at: at == (1, 2))


def own_batches():
    inputs, targets = samples(192).tensors
    return loop(lambda _: zip(inputs[RANK::RANKS].split(8), targets[RANK::RANKS].split(8)))


def iterable():
    class Stream(IterableDataset):
        def __iter__(self):
            return (data[index] for index in range(RANK, 192, RANKS))

    data = samples()
    return loop(lambda _: DataLoader(Stream(), 8))


def batch_of_one():
    return loop(epochs_of(loader_of(samples(24), 1)))


def two_loaders():
    loaders = loader_of(samples()), loader_of(samples())
    return loop(lambda _: ([torch.cat(parts) for parts in zip(*pair)] for pair in zip(*loaders)))


def other_seeds():
    data = samples()
    return loop(epochs_of(DataLoader(data, 8, sampler=DistributedSampler(data, seed=RANK))))


def batch_norm():
    return loop(epochs_of(loader_of(samples(192))), layers=[torch.nn.BatchNorm1d(9)])


def fsdp():
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.fsdp import fully_shard

    model = network()
    fully_shard(model, mesh=init_device_mesh("cpu", (RANKS,)))
    optimizer = torch.optim.Adam(model.parameters())
    for inputs, _ in loader_of(samples()):
        model(inputs).mean().backward()
        optimizer.step()
    return torch.nn.Identity()


def gets_hot():
    """The last rank takes twice as long for a sample, and from its sixth epoch on four times."""

    def work(model, outputs, epoch, number):
        time.sleep(len(outputs) * 0.004 * (1 if RANK < RANKS - 1 else 2 if epoch < 5 else 4))

    return loop(epochs_of(loader_of(samples(300), 15)), epochs=int(os.environ["EPOCHS"]), after_a_pass=work)


def accelerate(**options):
    from accelerate import Accelerator, DataLoaderConfiguration

    configuration = DataLoaderConfiguration(**options)
    accelerator = Accelerator(cpu=True, gradient_accumulation_steps=2, dataloader_config=configuration)
    model, loader = network(), DataLoader(samples(), 12, shuffle=True, num_workers=1)
    model, optimizer, loader = accelerator.prepare(model, torch.optim.Adam(model.parameters(), 0.01), loader)
    for epoch in range(5):
        for inputs, targets in accelerator.skip_first_batches(loader, 2) if epoch == 3 else loader:
            with accelerator.accumulate(model):
                accelerator.backward(loss := (model(inputs) - targets).square().mean())
                accelerator.gather(loss.detach())
                optimizer.step()
                optimizer.zero_grad()
    return model


def accelerate_splitting():
    return accelerate(split_batches=True)


def _with_the_trainer(model, rows, collate):
    from transformers import Trainer, TrainingArguments

    def note_input(module, _, options):
        note(module, len(options["input_ids"]))

    model.register_forward_pre_hook(note_input, with_kwargs=True)
    dist.broadcast_object_list(folder := [tempfile.mkdtemp(dir=os.environ["WSLDDP_REPORTS"])])
    options = {"use_cpu": True, "per_device_train_batch_size": 6, "gradient_accumulation_steps": 2, "report_to": "none"}
    options |= {"learning_rate": 0.01, "save_steps": 7, "eval_strategy": "steps", "eval_steps": 9, "disable_tqdm": True}
    for last_checkpoint in (None, f"{folder[0]}/checkpoint-7"):
        arguments = TrainingArguments(folder[0], num_train_epochs=3, optim="sgd", **options)
        Trainer(model, arguments, collate, rows, rows[:40]).train(last_checkpoint)
    return model


def _tiny_llama(kind):
    from transformers import LlamaConfig

    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    return kind(LlamaConfig(vocab_size=20, pad_token_id=0, **sizes)).double()


def _texts():
    return [{"input_ids": torch.randint(1, 20, (int(length),))} for length in torch.randint(2, 30, (163,))]


def _padded(rows):
    return torch.nn.utils.rnn.pad_sequence([row["input_ids"] for row in rows], batch_first=True)


def trainer():
    from transformers import LlamaForCausalLM

    def collate(rows):
        return {"input_ids": (tokens := _padded(rows)), "labels": tokens.where(tokens > 0, -100)}

    return _with_the_trainer(_tiny_llama(LlamaForCausalLM), _texts(), collate)


def trainer_with_a_mean_over_samples():
    """Its model is given the count of all ranks' labels too, and takes no notice of that."""
    from transformers import LlamaForSequenceClassification

    def collate(rows):
        return {"input_ids": (tokens := _padded(rows)), "labels": tokens[:, 0] % 2}

    return _with_the_trainer(_tiny_llama(LlamaForSequenceClassification), _texts(), collate)


def lightning():
    import lightning

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.network = network()

        def training_step(self, batch):
            self.log("loss", loss := (self.network(batch[0]) - batch[1]).square().mean(), sync_dist=True)
            return loss

        def validation_step(self, batch):
            self.all_gather(self.network(batch[0]))

        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters(), 0.01)

    devices = int(os.environ["LOCAL_WORLD_SIZE"])
    options = {"accelerator": "cpu", "num_nodes": RANKS // devices, "devices": devices, "strategy": "ddp"}
    options |= {"precision": "64-true", "logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    loaders = DataLoader(samples(), 8, shuffle=True, num_workers=1), DataLoader(samples(40), 8)
    lightning.Trainer(**options, max_epochs=4, accumulate_grad_batches=2).fit(model := Model(), *loaders)
    return model


dist.init_process_group("gloo")
for case in sys.argv[1:]:
    torch.manual_seed(0)
    seen.clear()
    weights = [number for each in globals()[case]().parameters() for number in each.flatten().tolist()]
    print(json.dumps({"case": case, "weights": weights, **seen}), flush=True)
dist.barrier()
os._exit(0)
