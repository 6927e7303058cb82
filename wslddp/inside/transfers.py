"""All-gather and all-to-all that use both directions of a link at once, also with gloo.

gloo sends nothing until the receiver has said that it is ready. Its own all-gather and all-to-all say so only after
they have begun to send, so on a slow link that notice waits behind the data, and the two directions take turns.
"""

from typing import Any

import torch
import torch.distributed as dist

from .groups import backend_name, of_all_ranks

_TAG = 0x77736C  # apart from a script's own messages, in a group that it uses too


def _receive_and_send(parts: Any, group: Any) -> Any:
    """Do an all-to-all that begins to receive before it sends. gloo's send and recv take only tensors on the CPU."""
    own = group.rank()
    others = {place: rank for place, rank in enumerate(dist.get_process_group_ranks(group)) if place != own}
    received = parts.new_empty(parts.shape)
    transfers = [dist.irecv(received[place], rank, group, _TAG) for place, rank in others.items()]
    transfers += [dist.isend(parts[place], rank, group, _TAG) for place, rank in others.items()]
    received[own] = parts[own]
    for transfer in transfers:
        transfer.wait()
    return received


def all_gather(own: Any, group: Any) -> Any:
    """Give every rank's tensor, stacked."""
    if backend_name(group, own.device) == "gloo":
        return _receive_and_send(own.cpu().expand(group.size(), *own.shape), group).to(own.device)
    return of_all_ranks(own, group)


def all_to_all(parts: Any, group: Any) -> Any:
    """Send each rank its own of some stacked parts. Give those that the ranks have for this one, stacked."""
    if backend_name(group, parts.device) == "gloo":
        return _receive_and_send(parts.cpu(), group).to(parts.device)
    received = torch.empty_like(parts)
    dist.all_to_all_single(received, parts, group=group)
    return received
