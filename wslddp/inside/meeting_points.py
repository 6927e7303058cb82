"""The places in a script where all ranks are sure to come, and where --average-every can therefore act.

They are watched in torch itself. A hook on the model would be pickled with it, and name a module of wslddp's.
"""

import functools
import threading
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

from .loading import after_import
from .tracing import is_compiling, never_compiled

_Action = Callable[[], None]
_COLLECTIVES = (
    *("all_reduce", "reduce", "reduce_scatter", "reduce_scatter_tensor", "all_to_all", "all_to_all_single"),
    *("all_gather", "all_gather_into_tensor", "all_gather_object", "gather", "gather_object"),
    *("broadcast", "broadcast_object_list", "scatter", "scatter_object_list", "monitored_barrier"),
)
# Methods that every rank calls before a trainer saves or ends.
_TRAINERS = {
    "transformers.trainer": ["Trainer._save_checkpoint"],
    "transformers.trainer_callback": ["CallbackHandler.on_train_end"],
    **{f"{name}.trainer.trainer": ["Trainer.save_checkpoint"] for name in ("lightning.pytorch", "pytorch_lightning")},
    **{f"{name}.loops.fit_loop": ["_FitLoop.on_run_end"] for name in ("lightning.pytorch", "pytorch_lightning")},
}


def _always(*_: object) -> bool:
    return True


def _is_for_everyone(*arguments: object) -> bool:
    """Say whether a collective is one of all ranks, and of the training. A background save has its own order."""
    if is_compiling() or threading.current_thread() is not threading.main_thread():
        return False
    if any(each is dist.GroupMember.NON_GROUP_MEMBER for each in arguments):
        return False
    return all(each is dist.group.WORLD for each in arguments if isinstance(each, dist.ProcessGroup))


def _call_first(owner: Any, name: str, action: _Action, applies: Callable[..., bool] = _always) -> None:
    """Have an action called before each call of a module's function or a class's method, if that exists."""
    if function := getattr(owner, name, None):

        @functools.wraps(function)
        def both(*arguments: Any, **options: Any) -> Any:
            if applies(*arguments, *options.values()):
                action()
            return function(*arguments, **options)

        setattr(owner, name, both)


def _watch_trainer(methods: Sequence[str], action: _Action, module: Any) -> None:
    for owner, name in (method.split(".") for method in methods):
        _call_first(getattr(module, owner, None), name, action)


def watch(*, collective: _Action, barrier: _Action, forward: _Action, save: _Action) -> None:
    """Have each action called before its kind of place. A trainer's save or end counts as a barrier."""
    for name in _COLLECTIVES:
        _call_first(dist, name, collective, _is_for_everyone)
    _call_first(dist, "barrier", barrier, _is_for_everyone)
    for module, methods in _TRAINERS.items():
        after_import(module, functools.partial(_watch_trainer, methods, barrier))
    _call_first(DistributedDataParallel, "_pre_forward", never_compiled(forward))
    _call_first(torch, "save", save)
