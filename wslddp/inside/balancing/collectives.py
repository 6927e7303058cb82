"""Watch the script's own collectives. One of tensors of the batch's size would hang or abort on unequal batches.

A script that gathers such tensors in its first steps is not balanced. One that does so later gets all that it has
asked for, and is not balanced from then on.
"""

from __future__ import annotations

import functools
import inspect
import sys
import threading
from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist

from ..groups import of_all_ranks
from ..tracing import never_compiled
from .loaders import DELIVERIES
from .samplers import BatchSource

_TENSOR_OF = {  # the parameter that has this rank's tensor
    "all_gather": "tensor",
    "all_gather_into_tensor": "input_tensor",
    "gather": "tensor",
    "all_reduce": "tensor",
    "reduce": "tensor",
    "broadcast": "tensor",
}
_EXEMPT_CALLERS = (__name__.partition(".")[0] + ".", "torch.nn.modules.", "torch.distributed.algorithms.")
_MOST_DIMENSIONS = 8


class Watch:
    """`group` is wslddp's own, of all ranks. `gathering` has the sources whose batches the script gathers."""

    def __init__(self) -> None:
        self.group: Any = None
        self.gathering: set[BatchSource] = set()

    def _shapes(self, tensor: Any) -> list[list[int]]:
        own = torch.tensor([*tensor.shape, *[0] * _MOST_DIMENSIONS][:_MOST_DIMENSIONS], device="cpu")
        return [shape[: tensor.dim()] for shape in of_all_ranks(own, self.group).tolist()]

    def _gather_unequal(self, name: str, given: dict[str, Any], shapes: list[list[int]]) -> Any:
        """Gather through padding, and give the script's outputs the shapes that the ranks' tensors have."""
        tensor, group = given[_TENSOR_OF[name]].detach(), given.get("group")
        sizes = [torch.Size(shape).numel() for shape in shapes]
        padded = torch.cat([tensor.reshape(-1), tensor.new_zeros(max(sizes) - tensor.numel())])
        parts = [torch.empty_like(padded) for _ in shapes]
        work = dist.all_gather(parts, padded, group=group, async_op=True)
        work.wait()
        parts = [part[:size].view(shape) for part, size, shape in zip(parts, sizes, shapes)]
        if name == "all_gather_into_tensor":
            output = given["output_tensor"]
            output.data = torch.cat([part.view(-1) for part in parts] if output.dim() == 1 else parts)
        for output, part in zip(given.get("tensor_list") or given.get("gather_list") or (), parts):
            output.data = part
        return work if given.get("async_op") else None

    def around(self, name: str, collective: Callable[..., Any], arguments: Any, options: Any) -> Any:
        given = inspect.signature(collective).bind(*arguments, **options).arguments
        tensor, batch, group = given.get(_TENSOR_OF[name]), DELIVERIES.current, given.get("group")
        if not (tensor is not None and tensor.dim() and self.group and batch):
            return collective(*arguments, **options)
        if not DELIVERIES.has_cut:
            if "gather" in name and DELIVERIES.is_current_the_last and len(tensor) == batch.size:
                self.gathering.add(batch.source)
        elif dist.get_world_size(group) == self.group.size():
            shapes = self._shapes(tensor)
            if any(shape != shapes[0] for shape in shapes):
                self.gathering.update(DELIVERIES.sizes)
                if "gather" in name:
                    return self._gather_unequal(name, given, shapes)
                raise RuntimeError(
                    f"with --balance, the tensors of this {name} differ in shape: {shapes}. Leave it out."
                )
        return collective(*arguments, **options)


def _watched(watch: Watch, name: str) -> Callable[..., Any]:
    collective, around = getattr(dist, name), never_compiled(watch.around)

    @functools.wraps(collective)
    def watched(*arguments: Any, **options: Any) -> Any:
        is_exempt = sys._getframe(1).f_globals.get("__name__", "").startswith(_EXEMPT_CALLERS)
        if is_exempt or threading.current_thread() is not threading.main_thread():
            return collective(*arguments, **options)
        return around(name, collective, arguments, options)

    return watched


def watch_all_collectives() -> Watch:
    watch = Watch()
    for name in _TENSOR_OF:
        setattr(dist, name, _watched(watch, name))
    return watch
