"""Fine-tunes distilgpt2 with a LoRA adapter on the lines of the files in a folder. It knows nothing of wslddp."""

import hashlib
import os
import socket
import sys
from pathlib import Path

import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, AutoTokenizer, Trainer, TrainingArguments, set_seed

NAME = "distilbert/distilgpt2"
set_seed(0)
tokenizer = AutoTokenizer.from_pretrained(NAME)
text = "".join(path.read_text() for path in sorted(Path(sys.argv[1]).glob("*.txt")))
windows = torch.tensor(tokenizer(text).input_ids).unfold(0, 16, 16)
adapter = LoraConfig(task_type="CAUSAL_LM", r=4, fan_in_fan_out=True)
model = get_peft_model(AutoModelForCausalLM.from_pretrained(NAME), adapter)
arguments = TrainingArguments(
    "out",
    max_steps=3,
    per_device_train_batch_size=2,
    learning_rate=1e-3,
    use_cpu=True,
    ddp_backend="gloo",
    ddp_find_unused_parameters=False,
    report_to=[],
)
Trainer(model, arguments, train_dataset=[{"input_ids": each, "labels": each} for each in windows]).train()

learnt = torch.cat([each.detach().flatten() for name, each in model.named_parameters() if "lora_B" in name])
assert learnt.abs().sum() > 0
fingerprint = hashlib.sha256(learnt.numpy().tobytes()).hexdigest()[:16]
print(f"{socket.gethostname()}: torch {torch.__version__} in {sys.prefix}, weights {fingerprint}", flush=True)
torch.distributed.barrier()
os._exit(0)  # gloo's threads now and then abort Python's own shutdown
