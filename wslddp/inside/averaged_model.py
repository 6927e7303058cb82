"""One model under --average-every: its hook, when its next average is due, and the average itself."""

from __future__ import annotations

import weakref
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import torch
import torch.distributed as dist
from torch.distributed import distributed_c10d  # has the collectives as they were before averaging.py wrapped them
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks

from . import guard
from .models import shared_weights
from .traffic import TrafficOption

_AT_A_TIME = 1 << 24  # numbers


def _batches(parameters: Iterable[Any]) -> Iterator[list[Any]]:
    batch: list[Any] = []
    size = 0
    for each in parameters:
        if size > _AT_A_TIME:
            yield batch
            batch, size = [], 0
        batch.append(each)
        size += each.numel()
    yield from filter(None, [batch])


def _average(weights: Sequence[Any], device: Any) -> None:
    """Average weights in place. They travel from `device`, wherever the script has moved them since.

    torch's own average_parameters makes them all views of one new tensor, which safetensors refuses to save.
    """
    for batch in _batches(torch.view_as_real(each.data) if each.is_complex() else each.data for each in weights):
        widened = (each.to(device, torch.promote_types(each.dtype, torch.float32)) for each in batch)
        flat = torch.cat([each.reshape(-1) for each in widened])
        distributed_c10d.all_reduce(flat.div_(dist.get_world_size()))
        for each, values in zip(batch, flat.split([each.numel() for each in batch])):
            each.copy_(values.view(each.shape))


def _take_from_rank_0(buffers: Sequence[Any], device: Any) -> None:
    moved = [each.data.to(device) for each in buffers]
    dist._broadcast_coalesced(dist.group.WORLD, moved, _AT_A_TIME, 0)
    for each, values in zip(buffers, moved):
        each.data.copy_(values)


def _numbers_of(gradients: Any) -> Any:
    return gradients._values() if gradients.is_sparse else gradients


class AveragedModel:
    """It outlives its DDP wrapper, which a script may drop before it saves, but does not keep the weights alive."""

    def __init__(self, traffic: TrafficOption, wrapper: Any, own_pc: Any) -> None:
        """`own_pc` is the group of this PC's ranks, which go on sharing their gradients."""
        self._traffic, self._own_pc = traffic, own_pc
        self.module, self.device = weakref.ref(wrapper.module), wrapper.device
        self.ids = set(map(id, shared_weights(wrapper)))
        self._names = {name for name, each in wrapper.module.named_parameters() if id(each) in self.ids}
        self._ignored = set(wrapper.parameters_to_ignore)
        self._shares_buffers = wrapper.will_sync_module_buffers()
        # What is alike on all ranks:
        self.steps_alone = False  # until then, and after stepping aside, it trains as plain DDP does
        self.may_be_due = False
        self.passes = 0  # backward
        self._next_average = self._next_vote = traffic.number  # in steps, and in passes
        self._last_average = 0  # in passes
        self._to_check: Any = None  # a sample from before the last average
        # What is not, since a rank may skip a step:
        self.differs = False
        self.held: set[int] = set()  # by optimisers that have stepped
        self._stepped: set[int] = set()  # since the last pass
        self._steps = 0
        self._buckets: list[Any] = []  # the futures of this pass

    def weights(self) -> list[Any]:
        module = self.module()
        return [each for name, each in module.named_parameters() if name in self._names] if module is not None else []

    @property
    def steps(self) -> int:
        """Those of its busiest optimiser. For a script that changes the weights without one, the passes."""
        return self._steps if self.held else self.passes

    @property
    def has_finished_a_step(self) -> bool:
        return bool(self.held) and self._stepped >= self.held

    def after_step(self, held: set[int], count: int) -> None:
        """Take note of an optimiser's step, which was its `count`th."""
        if self.module() is not None and (own := held & self.ids):
            self.held |= own
            self._stepped |= own
            self._steps = max(self._steps, count)
            self.differs = self.steps_alone

    def share_within_the_pc(self, bucket: Any) -> Any:
        self._buckets.append(default_hooks.allreduce_hook(self._own_pc, bucket))
        return self._buckets[-1]

    def _spread_overflow(self) -> None:
        """If any PC has a gradient that is not finite, make all of them so, and every optimiser skips the step."""
        gradients, self._buckets = [_numbers_of(each.wait()) for each in self._buckets], []
        sums = [each.sum(dtype=torch.promote_types(each.dtype, torch.float32)).real for each in gradients]
        zero_or_nan = torch.stack([each.to(self.device) for each in sums]).sum() * 0
        distributed_c10d.all_reduce(zero_or_nan)
        for each in gradients:
            each.add_(zero_or_nan.to(each.device))

    def after_backward(self) -> None:
        self.passes += 1
        self._stepped = set()
        if not self.steps_alone:
            return
        self._spread_overflow()
        if self._to_check is not None and self.passes == self._last_average + 2:
            guard.check_that_an_average_holds(self._traffic, self._to_check, self.weights())
        self.differs = self.differs or not self.held
        self.may_be_due = self.passes >= self._next_vote

    def after_a_vote(self, steps: int) -> None:
        """Average if the rank that is furthest has made enough steps. Else wait for as many passes as are missing."""
        self.may_be_due = False
        if steps >= self._next_average:
            self.bring_together()
            self._next_average = (steps // self._traffic.number + 1) * self._traffic.number
        self._next_vote = self.passes + self._next_average - steps

    def bring_together(self) -> None:
        """Average the weights, and give all ranks the buffers of the first, as DDP does at every step."""
        weights, module = self.weights(), self.module()
        assert module is not None
        # After a single step, the next one may well lead to the same difference again.
        self._to_check = guard.sample(weights, self.device) if self.passes - self._last_average > 1 else None
        self._last_average, self.differs = self.passes, False
        _average(weights, self.device)
        if self._shares_buffers:
            _take_from_rank_0([each for name, each in module.named_buffers() if name not in self._ignored], self.device)
