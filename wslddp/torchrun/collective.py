"""verify's worker: joins the group, and checks and times an all-reduce. It needs nothing of wslddp's.

Its arguments are the backend, the expected number of ranks, and the size of the timed all-reduce in bytes.
"""

import os
import sys
import time

import torch
import torch.distributed as dist


def checked_sum(count: int, device: torch.device, group: object = None) -> float:
    """All-reduce a tensor, check the sum, and give the seconds that it took.

    Every element and every rank counts towards the sum.
    """
    ranks = dist.get_world_size()
    pattern = (torch.arange(count, dtype=torch.int32, device=device) % 1021 + 1).float()
    data = pattern * (dist.get_rank() + 1)
    dist.all_reduce(torch.zeros(1, device=device), group=group)  # so that all start together
    if device.type == "cuda":
        torch.cuda.synchronize()
    started = time.perf_counter()
    dist.all_reduce(data, group=group)
    if device.type == "cuda":
        torch.cuda.synchronize()
    seconds = time.perf_counter() - started
    if not torch.equal(data, pattern * (ranks * (ranks + 1) // 2)):
        raise RuntimeError("the all-reduce gave a wrong sum")
    return seconds


def main() -> None:
    backend, ranks, size = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
    torch.set_num_threads(1)
    device = torch.device(f"cuda:{os.environ['LOCAL_RANK']}" if backend == "nccl" else "cpu")
    if backend == "nccl":
        torch.cuda.set_device(device)
    dist.init_process_group(backend)
    if dist.get_world_size() != ranks:
        raise RuntimeError(f"the group has {dist.get_world_size()} ranks, not {ranks}")
    seconds = checked_sum(size // 4, device)
    if backend == "nccl":  # libraries open gloo groups beside NCCL's
        checked_sum(1024, torch.device("cpu"), dist.new_group(backend="gloo"))
    os.write(1, f"\nwslddp all-reduce took {seconds:.9f} s\n".encode())  # in one piece, among the other workers' lines
    time.sleep(600)  # verify ends every worker once all have reported; one that left early could fail a slower one


if __name__ == "__main__":
    main()
