"""What balancing has to know of Accelerate and of transformers' Trainer, which both take batches ahead."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any
from weakref import WeakKeyDictionary

import torch

from .loaders import DELIVERIES, Batch, Epoch

_DIVISIONS = ("div", "reciprocal", "item", "float", "__int__")  # parts of the names of what uses a count
_delivered: dict[int, Batch] = {}  # by the id of what Accelerate has made of each, since its epoch began


class _Count(torch.Tensor):  # type: ignore[misc]
    """The Trainer's count of all ranks' tokens. It notices being divided by, since not every model does that."""

    is_used = False

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        if not any(name in getattr(function, "__name__", "") for name in _DIVISIONS):
            return super().__torch_function__(function, types, arguments, options)
        cls.is_used = True
        with torch._C.DisableTorchFunctionSubclass():
            return function(*arguments, **(options or {}))


def divides_by_all_ranks_tokens() -> bool:
    """Say whether each token counts alike already, on whichever rank it is. Weighting would then be wrong."""
    return _Count.is_used


def watch_accelerate(data_loader: Any) -> None:
    iterate = data_loader.DataLoaderShard.__iter__

    @functools.wraps(iterate)
    def iterate_and_note(loader: Any) -> Iterator[Any]:
        epoch: Epoch | None = None
        for data in iterate(loader):
            if DELIVERIES.is_current_the_last and (last := DELIVERIES.recent[-1]).epoch:
                if epoch is None and last.source in DELIVERIES.sizes:
                    _delivered.clear()
                epoch = epoch or last.epoch
                ahead = 0 if loader.end_of_dataloader else 1
                DELIVERIES.current = _delivered[id(data)] = epoch.delivered[-1 - ahead]
            yield data

    data_loader.DataLoaderShard.__iter__ = iterate_and_note


def _as_a_count(argument: Any) -> Any:
    return argument.as_subclass(_Count) if torch.is_tensor(argument) else argument


def watch_trainer(module: Any) -> None:
    """Have each Trainer's first batch show how its loss is scaled. The count is the only tensor besides the batch."""
    take_a_step = module.Trainer.training_step
    divides: WeakKeyDictionary[Any, bool] = WeakKeyDictionary()

    @functools.wraps(take_a_step)
    def note_and_step(trainer: Any, model: Any, inputs: Any, *arguments: Any, **options: Any) -> Any:
        DELIVERIES.current = _delivered.pop(id(inputs), DELIVERIES.current)
        if trainer not in divides and getattr(trainer.args, "average_tokens_across_devices", False):
            arguments = tuple(map(_as_a_count, arguments))
            options = {name: _as_a_count(value) for name, value in options.items()}
        _Count.is_used = divides.get(trainer, False)
        try:
            return take_a_step(trainer, model, inputs, *arguments, **options)
        finally:
            divides[trainer], _Count.is_used = _Count.is_used, False

    module.Trainer.training_step = note_and_step
