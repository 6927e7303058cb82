"""transformers' own Trainer on a small GPT-2, which resumes as the manual says. A file `slow` slows it down."""

import os
import time

import torch
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainerCallback, TrainingArguments
from transformers.trainer_utils import get_last_checkpoint


class Pace(TrainerCallback):
    def on_step_end(self, args, state, control, **_):
        if state.is_world_process_zero and state.global_step % 10 == 0:
            print(f"step {state.global_step} on {args.world_size} ranks", flush=True)
        time.sleep(0.5 * os.path.exists("slow"))


torch.manual_seed(0)
rows = (torch.arange(16) * torch.randint(1, 8, (1200, 1)) + torch.randint(50, (1200, 1))) % 50
data = [{"input_ids": row, "labels": row} for row in rows]
no_dropout = {"resid_pdrop": 0, "embd_pdrop": 0, "attn_pdrop": 0}
model = GPT2LMHeadModel(GPT2Config(vocab_size=50, n_positions=16, n_embd=32, n_layer=1, n_head=2, **no_dropout))
arguments = TrainingArguments(
    "out",
    use_cpu=True,
    num_train_epochs=4,
    learning_rate=3e-3,
    per_device_train_batch_size=2,
    gradient_accumulation_steps=2,
    save_steps=10,
    save_total_limit=2,
    include_num_input_tokens_seen=True,
    disable_tqdm=True,
    report_to="none",
)
trainer = Trainer(model, arguments, train_dataset=data, callbacks=[Pace()])
trainer.train(resume_from_checkpoint=get_last_checkpoint("out") if os.path.isdir("out") else None)
if trainer.is_world_process_zero():
    loss, state = model.eval()(rows, labels=rows).loss.item(), trainer.state
    print(f"done: {state.global_step} steps, {state.num_input_tokens_seen // 16} samples, loss {loss}", flush=True)
