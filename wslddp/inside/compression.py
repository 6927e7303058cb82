"""--compress: torch's own hooks, with what they need to work for any script."""

import importlib.util
import os
import random
import sys
from contextlib import nullcontext
from types import SimpleNamespace
from typing import Any

import torch
import torch.distributed as dist
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks, powerSGD_hook

from .models import Switch
from .report import TIMING_VARIABLE
from .traffic import TrafficOption

# Steps with whole gradients, which change fastest at the start. bench times only what comes after them.
WARM_UP = 2 if os.environ.get(TIMING_VARIABLE) else 10
# gloo sums bfloat16 from torch 2.3 on. But 2.2 to 2.4 can be in one job, and all its PCs must decide alike.
_SENDS_HALF_WIDTH = tuple(map(int, torch.__version__.split(".")[:2])) >= (2, 5)


class _HalfWidth:
    """Stands in for a process group, and sends its sums as bfloat16. That pays for twice the rank.

    PowerSGD carries what is rounded off over to the next step, with the rest of its error.
    """

    def __init__(self, group: Any) -> None:
        self._group, self.size = group, group.size

    def allreduce(self, tensors: list[Any], _options: object) -> Any:
        [whole] = tensors
        sent = whole.to(torch.bfloat16) if whole.element_size() > 2 else whole
        summed = dist.all_reduce(sent, group=self._group, async_op=True).get_future()
        copied = summed.then(lambda done: [whole.copy_(done.value()[0])])
        return SimpleNamespace(get_future=lambda: copied)


def _new_state(group: Any, rank: int) -> Any:
    """Make PowerSGD's state. It asks NumPy for seeds, which not every PC has, and all must draw the same."""
    seeds = SimpleNamespace(randint=random.Random(0).randrange)
    lacks_numpy = "numpy" not in sys.modules and importlib.util.find_spec("numpy") is None
    if lacks_numpy:
        sys.modules["numpy"] = SimpleNamespace(random=SimpleNamespace(RandomState=lambda _: seeds))  # type: ignore[assignment]
    try:
        state = powerSGD_hook.PowerSGDState(group, rank, start_powerSGD_iter=WARM_UP, orthogonalization_epsilon=1e-8)
    finally:
        if lacks_numpy:
            del sys.modules["numpy"]
    state.rng = seeds
    return state


class _PowerSgd:
    """One model's hook."""

    def __init__(self, group: Any, rank: int) -> None:
        self._state = _new_state(_HalfWidth(group) if _SENDS_HALF_WIDTH else group, rank)

    def _forget(self, index: int) -> None:
        for memory in (self._state.error_dict, self._state.p_memory_dict, self._state.q_memory_dict):
            memory.pop(index, None)

    def __call__(self, bucket: Any) -> Any:
        state, index, gradients = self._state, bucket.index(), bucket.buffer()
        without_scalars = SimpleNamespace(  # torch's hook takes every parameter to have a first dimension
            buffer=bucket.buffer,
            index=bucket.index,
            is_last=bucket.is_last,
            gradients=lambda: list(map(torch.atleast_1d, bucket.gradients())),
        )
        # When it first sees a bucket it seeds every GPU's random numbers, and restores only the CPU's.
        is_first = gradients.is_cuda and index not in state.p_memory_dict
        with torch.random.fork_rng([gradients.device]) if is_first else nullcontext():
            done = powerSGD_hook.powerSGD_hook(state, without_scalars)
        done.wait()  # its callbacks wait inside gloo's two threads, so several buckets at a time would hang
        if index in state.q_memory_dict:
            if not gradients.sum(dtype=torch.float32).isfinite():
                self._forget(index)  # AMP skips this step, and the memory would stay NaN
            else:  # a parameter that was unused leaves zeros, from which the iteration would never recover
                factors = state.q_memory_dict[index]
                factors.masked_fill_(factors == 0, 1)
        return done


def switch_for(traffic: TrafficOption, model: Any) -> Switch:
    group = model.process_group
    power_sgd = _PowerSgd(group, traffic.number) if traffic.kind == "powersgd" else None

    def hook(bucket: Any) -> Any:
        if bucket.buffer().is_sparse:  # that is small already
            return default_hooks.allreduce_hook(group, bucket)
        return power_sgd(bucket) if power_sgd else default_hooks.fp16_compress_hook(group, bucket)

    return Switch(hook)
