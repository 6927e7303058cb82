"""--average-every: each PC steps on its own gradients, and the weights are averaged now and then.

An average needs every rank. So it happens only where all of them are sure to be: after an optimiser's step, at a
barrier, and where a trainer saves or ends.
"""

import atexit
import functools
import os
import socket
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import torch
import torch.distributed as dist
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks
from torch.nn.parallel import DistributedDataParallel
from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook

from . import report
from .loading import after_import
from .models import Switch
from .traffic import TrafficOption

_AT_A_TIME = 1 << 24  # numbers
# Methods that every rank calls before a trainer saves or ends.
_TRAINERS = {
    "transformers.trainer": ["Trainer._save_checkpoint"],
    "transformers.trainer_callback": ["CallbackHandler.on_train_end"],
    **{f"{name}.trainer.trainer": ["Trainer.save_checkpoint"] for name in ("lightning.pytorch", "pytorch_lightning")},
    **{f"{name}.loops.fit_loop": ["_FitLoop.on_run_end"] for name in ("lightning.pytorch", "pytorch_lightning")},
}
_ADVICE = "Call torch.distributed.barrier() on every rank before you save or evaluate, which averages them."
_by_model: WeakKeyDictionary[Any, "_Model"] = WeakKeyDictionary()


def _batches(parameters: Iterable[Any]) -> Iterator[list[Any]]:
    batch: list[Any] = []
    size = 0
    for each in parameters:
        if batch and (size > _AT_A_TIME or each.device != batch[0].device):
            yield batch
            batch, size = [], 0
        batch.append(each)
        size += each.numel()
    yield from filter(None, [batch])


def average(parameters: Sequence[Any], group: Any) -> None:
    """Average weights in place.

    torch's own average_parameters makes them all views of one new tensor, which safetensors refuses to save.
    """
    for batch in _batches(parameters):
        flat = torch.cat([each.data.reshape(-1).to(torch.promote_types(each.dtype, torch.float32)) for each in batch])
        dist.all_reduce(flat.div_(group.size()), group=group)
        for each, values in zip(batch, flat.split([each.numel() for each in batch]), strict=True):
            each.data.copy_(values.view(each.shape))


class _Model:
    """One model, and which of its weights have moved apart."""

    def __init__(self, model: Any, own_pc: Any, every: int) -> None:
        """`own_pc` is the group of this PC's ranks, which go on sharing their gradients."""
        self.group, self._own_pc, self._every = model.process_group, own_pc, every
        self.parameters = {id(each): each for each in model.parameters() if each.requires_grad}
        self._apart: set[int] = set()
        self._passes = 0  # backward, since the last average
        self._has_optimiser = False
        self._sums: list[Any] = []  # of this pass's buckets

    @property
    def differs(self) -> bool:
        return bool(self._apart)

    def _note(self, apart: set[int]) -> None:
        self._apart = apart
        if (differs := any(each.differs for each in _by_model.values())) != report.OWN.weights_differ:
            report.OWN.weights_differ = differs
            report.OWN.save()

    def hook(self, bucket: Any) -> Any:
        """Share gradients within the PC. If any PC's are not finite, all get that, so that all skip the step."""
        gradients = bucket.buffer()
        done = default_hooks.allreduce_hook(self._own_pc, bucket)
        done.wait()
        self._sums.append((gradients._values() if gradients.is_sparse else gradients).sum(dtype=torch.float32))
        if bucket.is_last():
            zero_or_nan, self._sums = torch.stack(self._sums).sum(0, keepdim=True) * 0, []
            dist.all_reduce(zero_or_nan, group=self.group)
            (gradients._values() if gradients.is_sparse else gradients).add_(zero_or_nan.to(gradients.dtype))
            self._passes += 1
            if not self._has_optimiser:
                self._note(set(self.parameters))
        return done

    def bring_together(self, which: Iterable[int] | None = None) -> None:
        chosen = self._apart if which is None else self._apart.intersection(which)
        average([each for key, each in self.parameters.items() if key in chosen], self.group)
        self._passes = 0
        self._note(self._apart - chosen)

    def after_step(self, stepped: set[int], count: int) -> None:
        """Take note of an optimiser's step, which was its `count`th."""
        if own := stepped & self.parameters.keys():
            self._note((self._apart if self._has_optimiser else set()) | own)
            self._has_optimiser = True
            if count % self._every == 0:
                self.bring_together(own)

    def before_forward(self) -> None:
        """Count backward passes instead, for a script that changes the weights without a torch optimiser."""
        if not self._has_optimiser and self._passes >= self._every and torch.is_grad_enabled():
            self.bring_together()


def _patch_forward_and_save() -> None:
    """Patch torch itself. A hook on the model would be pickled with it, and name a module that only this job has."""
    pre_forward, save = DistributedDataParallel._pre_forward, torch.save

    @functools.wraps(pre_forward)
    def average_if_due(model: Any, *inputs: Any, **options: Any) -> Any:
        if model in _by_model:
            _by_model[model].before_forward()
        return pre_forward(model, *inputs, **options)

    @functools.wraps(save)
    def warn_and_save(*arguments: Any, **options: Any) -> Any:
        if report.OWN.weights_differ:
            report.say(f"the script saves between two averages, when each PC has weights of its own. {_ADVICE}")
        return save(*arguments, **options)

    DistributedDataParallel._pre_forward, torch.save = average_if_due, warn_and_save


def _at_exit() -> None:
    if report.OWN.weights_differ:
        report.say(f"the PCs have ended with different weights, since they stopped between two averages. {_ADVICE}")


def _bring_all_together() -> None:
    for model in _by_model.values():
        if model.differs and model.group is dist.group.WORLD:
            model.bring_together()


def _averaging_first(function: Callable[..., Any], applies: Callable[..., bool] = lambda *_, **__: True) -> Any:
    @functools.wraps(function)
    def average_and_call(*arguments: Any, **options: Any) -> Any:
        if applies(*arguments, **options):
            _bring_all_together()
        return function(*arguments, **options)

    return average_and_call


def _is_for_everyone(group: Any = None, *_: object, **__: object) -> bool:
    return group is None or group is dist.group.WORLD


def _patch_trainer(methods: Sequence[str], module: Any) -> None:
    for owner, name in (method.split(".") for method in methods):
        if function := getattr(getattr(module, owner, None), name, None):
            setattr(getattr(module, owner), name, _averaging_first(function))


class Averaging:
    """Averages all models of a script."""

    def __init__(self, traffic: TrafficOption) -> None:
        self._traffic = traffic
        self._steps: WeakKeyDictionary[Any, int] = WeakKeyDictionary()  # by optimiser
        self._switches: WeakKeyDictionary[Any, Switch] = WeakKeyDictionary()
        register_optimizer_step_pre_hook(self._before_step)
        register_optimizer_step_post_hook(self._after_step)
        dist.barrier = _averaging_first(dist.barrier, _is_for_everyone)
        for module, methods in _TRAINERS.items():
            after_import(module, functools.partial(_patch_trainer, methods))
        _patch_forward_and_save()
        atexit.register(_at_exit)

    def _before_step(self, optimizer: Any, *_: object) -> None:
        if type(optimizer).__name__ == "ZeroRedundancyOptimizer" and _by_model:
            report.cannot_apply(self._traffic, "ZeroRedundancyOptimizer shares the weights at every step")
            for model, switch in self._switches.items():
                switch.on_replaced()
                switch.hook = functools.partial(default_hooks.allreduce_hook, model.process_group)

    def _after_step(self, optimizer: Any, *_: object) -> None:
        count = self._steps[optimizer] = self._steps.get(optimizer, 0) + 1
        stepped = {id(each) for group in optimizer.param_groups for each in group["params"]}
        for model in _by_model.values():
            model.after_step(stepped, count)

    def switch_for(self, model: Any) -> Switch | None:
        if model.process_group is not dist.group.WORLD:
            report.cannot_apply(self._traffic, "the model is shared by only some of the ranks")
            return None
        pcs: list[Any] = [None] * dist.get_world_size()
        dist.all_gather_object(pcs, (socket.gethostname(), os.environ.get("GROUP_RANK")))
        ranks = [[rank for rank, its_pc in enumerate(pcs) if its_pc == pc] for pc in dict.fromkeys(pcs)]
        if len(ranks) == 1:
            report.cannot_apply(self._traffic, "all ranks are on one PC")
            return None
        own = _by_model[model] = _Model(model, dist.new_subgroups_by_enumeration(ranks)[0], self._traffic.number)

        def give_up() -> None:
            own.bring_together()
            for key in [key for key, each in _by_model.items() if each is own]:
                del _by_model[key]

        switch = self._switches[model] = Switch(own.hook, give_up)
        return switch
