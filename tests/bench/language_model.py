"""Trains a small byte-level model on Python's own reference manual. It knows nothing of wslddp.

Rank 0 prints a line of JSON at every evaluation, with the step and the validation loss. With `--speed` it evaluates
nothing, and prints at the end how long a step has taken.
"""

import argparse
import json
import os
import time
from pydoc_data.topics import topics

import torch
import torch.distributed as dist
from torch import nn

parser = argparse.ArgumentParser()
parser.add_argument("steps", type=int)
parser.add_argument("--model", choices=["transformer", "convolutions", "distilgpt2"], default="transformer")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--speed", action="store_true")
arguments = parser.parse_args()
STEPS, WIDTH, LAYERS, CONTEXT, EVALUATIONS, UNTIMED_STEPS = arguments.steps, 256, 2, 64, 10, 16


class Transformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.bytes, self.places = nn.Embedding(128, WIDTH), nn.Parameter(torch.randn(CONTEXT, WIDTH))
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(WIDTH, 4, 4 * WIDTH, 0, batch_first=True, norm_first=True) for _ in range(LAYERS)
        )
        self.head = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 128))

    def forward(self, windows):
        hidden, mask = (
            self.bytes(windows[:, :-1]) + self.places,
            nn.Transformer.generate_square_subsequent_mask(CONTEXT),
        )
        for layer in self.layers:
            hidden = layer(hidden, mask, is_causal=True)
        return nn.functional.cross_entropy(self.head(hidden).flatten(0, 1), windows[:, 1:].flatten())


class Convolutions(nn.Module):
    def __init__(self):
        super().__init__()
        blocks = [
            layer
            for _ in range(3)
            for layer in (nn.ConstantPad1d((2, 0), 0), nn.Conv1d(WIDTH, WIDTH, 3), nn.BatchNorm1d(WIDTH), nn.ReLU())
        ]
        self.bytes, self.layers = nn.Embedding(128, WIDTH), nn.Sequential(*blocks, nn.Conv1d(WIDTH, 128, 1))

    def forward(self, windows):
        return nn.functional.cross_entropy(self.layers(self.bytes(windows[:, :-1]).transpose(1, 2)), windows[:, 1:])


class DistilGpt2(nn.Module):
    """The pretrained model, from Hugging Face. It reads tokens, not bytes."""

    def __init__(self):
        from transformers import AutoModelForCausalLM, AutoTokenizer

        super().__init__()
        self.tokenizer = AutoTokenizer.from_pretrained("distilbert/distilgpt2")
        self.model = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2").train()

    def forward(self, windows):
        return self.model(windows, labels=windows).loss


def windows_of(texts):
    text = " ".join(" ".join(texts).split())
    data = network.tokenizer(text).input_ids if is_pretrained else list(text.encode("ascii", "ignore"))
    return torch.tensor(data).unfold(0, CONTEXT + 1, 1)


def say(**figures):
    if dist.get_rank() == 0:
        print(json.dumps(figures), flush=True)


torch.set_num_threads(1)
dist.init_process_group("gloo")
torch.manual_seed(arguments.seed)
is_pretrained = arguments.model == "distilgpt2"
if arguments.model == "convolutions":
    network = Convolutions()
    optimizer = torch.optim.SGD(network.parameters(), 0.2, momentum=0.9)
else:
    network = DistilGpt2() if is_pretrained else Transformer()
    optimizer = torch.optim.AdamW(network.parameters(), 1e-4 if is_pretrained else 2e-3)
batch, validated, between_evaluations = (2, 32, STEPS) if is_pretrained else (16, 256, STEPS // EVALUATIONS)
paragraphs = list(dict.fromkeys(paragraph for text in topics.values() for paragraph in text.split("\n\n")))
training = windows_of(each for index, each in enumerate(paragraphs) if index % 20)
validation = windows_of(paragraphs[::20])[::CONTEXT][:validated]
model = nn.parallel.DistributedDataParallel(network)
schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min((step + 1) / 20, 1 - step / STEPS))
chance, times = torch.Generator().manual_seed(100 * arguments.seed + dist.get_rank()), [time.perf_counter()]
for step in range(1, STEPS + 1):
    model(training[torch.randint(len(training), (batch,), generator=chance)]).backward()
    nn.utils.clip_grad_norm_(network.parameters(), 1)
    optimizer.step()
    schedule.step()
    optimizer.zero_grad()
    times.append(time.perf_counter())
    if not arguments.speed and step % between_evaluations == 0:
        dist.barrier()
        with torch.no_grad():
            say(step=step, loss=network.eval()(validation).item())
        network.train()
if arguments.speed:
    parameters = sum(each.numel() for each in network.parameters())
    say(step_seconds=(times[-1] - times[UNTIMED_STEPS]) / (STEPS - UNTIMED_STEPS), parameters=parameters)
dist.barrier()
os._exit(0)
