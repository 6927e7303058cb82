"""Give each DistributedDataParallel model the traffic option, as the script makes it."""

import functools
import inspect
import os
from collections.abc import Callable, Iterator
from typing import Any, Optional
from weakref import WeakKeyDictionary

import torch
import torch.distributed as dist
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks
from torch.nn.parallel import DistributedDataParallel
from torch.optim.optimizer import register_optimizer_step_pre_hook

from . import report
from .tracing import is_compiling
from .traffic import LINK_VARIABLE, TrafficOption

Hook = Callable[[Any], Any]  # takes a bucket of gradients, and gives a future
_OWN_HOOK = "the script has given the model a communication hook of its own"
_SHARDED = "it works on DistributedDataParallel only, and not on FSDP, DeepSpeed or a model that is not wrapped"


class Switch:
    """A model's one communication hook. DDP takes no second, so the script's own takes the place of ours here."""

    def __init__(self, hook: Hook, on_replaced: Callable[[], None] = lambda: None) -> None:
        self.hook, self.on_replaced = hook, on_replaced


def _wslddp_hook(switch: Switch, bucket: dist.GradBucket) -> torch.futures.Future[torch.Tensor]:
    """Call the switch's hook. DDP checks these annotations, so in this file none may be a string."""
    return switch.hook(bucket)


def shared_weights(model: Any) -> list[Any]:
    """Give the parameters whose gradients DDP shares: not the frozen ones, and not those that it is told to ignore."""
    return [each for each in model._module_parameters if each.requires_grad]


def held_by(optimizer: Any) -> Iterator[int]:
    """Yield the ids of the tensors that an optimiser steps."""
    return (id(each) for group in optimizer.param_groups for each in group["params"])


def _with_bucket_size(traffic: TrafficOption, call: inspect.BoundArguments) -> inspect.BoundArguments:
    """Choose the size of the buckets for a call of DDP's constructor, unless the script has."""
    given = call.arguments
    if traffic.bits and given.get("bucket_cap_mb") is None and not given.get("bucket_cap_mb_list"):
        trained = [each for each in given["module"].parameters() if each.requires_grad]
        width = max((each.element_size() for each in trained), default=4)
        link_rate = float(os.environ.get(LINK_VARIABLE, 0))
        given["bucket_cap_mb"] = traffic.bucket_megabytes(sum(each.numel() for each in trained), width, link_rate)
    return call


def _is_sharded(optimizer: Any) -> bool:
    kinds = {type(each).__name__ for group in optimizer.param_groups for each in group["params"]}
    return bool(kinds & {"DTensor", "FlatParameter"})


class _Models:
    """The script's models."""

    def __init__(self, traffic: TrafficOption, make_switch: Callable[[Any], Optional[Switch]]) -> None:
        self._traffic, self._make_switch = traffic, make_switch
        self._switches: WeakKeyDictionary[Any, Optional[Switch]] = WeakKeyDictionary()  # None if it is not ours
        self._register = DistributedDataParallel.register_comm_hook
        self._has_made_one = False

    def on_made(self, model: Any) -> None:
        self._has_made_one = True
        if model in self._switches:  # DDP has registered a hook itself, for one of its options
            return
        if model.process_group.size() == 1:
            report.cannot_apply(self._traffic, "the job has only one rank")
        elif getattr(model, "_use_python_reducer", False):
            report.cannot_apply(self._traffic, "torch.compile's python_reducer shares the gradients itself")
        elif switch := self._make_switch(model):
            self._switches[model] = switch
            self._register(model, switch, _wslddp_hook)
            getattr(model, "_comm_hooks", []).clear()  # a copy of the hook, which would be pickled with the model
            report.OWN.models += 1
            report.OWN.save()
            report.say(f"{self._traffic} applies to {type(model.module).__name__}.")

    def give_way(self, model: Any, hook: Hook) -> bool:
        """Let the script's own hook have a model. False if the script has to register that with DDP itself."""
        report.cannot_apply(self._traffic, _OWN_HOOK)
        switch, self._switches[model] = self._switches.get(model), None
        if switch:
            switch.on_replaced()
            switch.hook = hook
        return bool(switch)

    def before_step(self, optimizer: Any, *_: object) -> None:
        if not is_compiling() and (not self._has_made_one or _is_sharded(optimizer)):
            report.cannot_apply(self._traffic, _SHARDED)


def apply_to_all(traffic: TrafficOption) -> None:
    if traffic.kind == "average":
        from .averaging import Averaging

        models = _Models(traffic, Averaging(traffic).switch_for)
    else:
        from .compression import Compression

        models = _Models(traffic, Compression(traffic).switch_for)
    ddp = DistributedDataParallel
    make, register, register_builtin = ddp.__init__, ddp.register_comm_hook, ddp._register_builtin_comm_hook

    @functools.wraps(make)
    def make_with_traffic(model: Any, *arguments: Any, **options: Any) -> None:
        call = _with_bucket_size(traffic, inspect.signature(make).bind(model, *arguments, **options))
        make(*call.args, **call.kwargs)
        models.on_made(model)

    @functools.wraps(register)
    def register_their_own(model: Any, state: object, hook: Callable[[object, Any], Any]) -> None:
        if not models.give_way(model, functools.partial(hook, state)):
            register(model, state, hook)

    @functools.wraps(register_builtin)
    def register_their_builtin(model: Any, comm_hook_type: Any) -> None:
        is_fp16 = comm_hook_type == dist.BuiltinCommHookType.FP16_COMPRESS
        hook = default_hooks.fp16_compress_hook if is_fp16 else default_hooks.allreduce_hook
        if not models.give_way(model, functools.partial(hook, model.process_group)):
            register_builtin(model, comm_hook_type)

    ddp.__init__, ddp.register_comm_hook = make_with_traffic, register_their_own
    ddp._register_builtin_comm_hook = register_their_builtin
    register_optimizer_step_pre_hook(models.before_step)
