"""Which ranks are on which PC, and process groups of wslddp's own."""

import hashlib
import os
import socket
from collections.abc import Sequence
from typing import Any

import torch
import torch.distributed as dist


def has_all_ranks(model: Any) -> bool:
    """Say whether every rank of the job shares a model. Only then can new groups be made, since all must ask."""
    return bool(model.process_group.size() == dist.get_world_size())


def _backend_of(group: Any, device: Any) -> Any:
    backend = group._get_backend(device)
    return getattr(backend, "wrapped_pg", backend)  # TORCH_DISTRIBUTED_DEBUG=DETAIL puts a wrapper round it


def backend_name(group: Any, device: Any) -> str:
    """Name what carries a group's tensors on a device, such as gloo or nccl."""
    return str(_backend_of(group, device).name().lower())


def of_all_ranks(own: Any, group: Any) -> Any:
    """Give every rank's tensor, stacked, by the backend's own all-gather."""
    everyones = own.new_empty(group.size(), *own.shape)
    dist.all_gather(list(everyones.unbind()), own, group=group)
    return everyones


def ranks_by_pc(model: Any) -> list[list[int]]:
    """Ask every rank for its PC. The tensor is on the model's device: a script need not have called set_device."""
    name = f"{socket.gethostname()} {os.environ.get('GROUP_RANK')}"
    own = torch.tensor(list(hashlib.sha256(name.encode()).digest()), device=model.device)
    digests = of_all_ranks(own, model.process_group)
    ranks: dict[bytes, list[int]] = {}
    for rank, digest in zip(dist.get_process_group_ranks(model.process_group), digests):
        ranks.setdefault(bytes(digest.tolist()), []).append(rank)
    return list(ranks.values())


def new_gloo_group(model: Any) -> Any:
    """Make a group of all ranks for small messages that no GPU has to wait for, with the patience of a model's own."""
    return dist.new_group(timeout=_backend_of(model.process_group, model.device).options._timeout, backend="gloo")


def new_groups(model: Any, members: Sequence[Sequence[int]]) -> Any:
    """Make groups with the backend and the patience of a model's own. Give the one that has this rank, or None."""
    timeout = _backend_of(model.process_group, model.device).options._timeout
    return dist.new_subgroups_by_enumeration(members, timeout, dist.get_backend(model.process_group))[0]
