"""A job for testing launchers: sums the ranks, in the main group and in extra gloo groups, and can misbehave.

Arguments: `fail=NAME` raises on that PC, `fail-once=NAME` only in the first attempt, `die=NAME` is killed there,
`pause=SECONDS` idles between two collectives, and `linger` goes on until it is stopped. Others are printed.
"""

import os
import signal
import socket
import sys
import time

import torch
import torch.distributed as dist

name, attempt = socket.gethostname(), int(os.environ["TORCHELASTIC_RESTART_COUNT"])
if attempt and f"fail-once={name}" in sys.argv:
    time.sleep(2)  # a worker that comes back late is what breaks a restart
dist.init_process_group("gloo")
for group in (None, dist.new_group(backend="gloo"), dist.new_group(backend="gloo")):
    total = torch.tensor([dist.get_rank() + 1])
    dist.all_reduce(total, group=group)
if f"fail={name}" in sys.argv or (f"fail-once={name}" in sys.argv and not attempt):
    raise ValueError("planted")
if f"die={name}" in sys.argv:
    os.kill(os.getpid(), signal.SIGKILL)
dist.barrier()
os.write(1, f"rank {dist.get_rank()} of {dist.get_world_size()}, sum {total.item()}, {sys.argv[1:]}\n".encode())
if "linger" in sys.argv:
    time.sleep(600)
time.sleep(sum(int(word.removeprefix("pause=")) for word in sys.argv if word.startswith("pause=")))
dist.barrier()
dist.destroy_process_group()
os._exit(0)
