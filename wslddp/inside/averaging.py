"""--average-every: each PC steps on its own gradients, and the weights are averaged now and then.

An average needs every rank, and a rank may skip a step that the others make. So after a backward pass that may be the
last before an average, the ranks vote, each at the first of these: its step, a collective of the script's, or the next
forward pass. They also average at a barrier, and where a trainer saves or ends.
"""

from __future__ import annotations

import atexit
from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import torch
import torch.distributed as dist
from torch.distributed import distributed_c10d  # has the collectives as they were before they were wrapped
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks
from torch.nn.parallel import DistributedDataParallel
from torch.optim.optimizer import register_optimizer_step_post_hook

from . import groups, guard, meeting_points, report
from .averaged_model import AveragedModel
from .models import Switch, held_by
from .tracing import never_compiled
from .traffic import TrafficOption

_ADVICE = "Call torch.distributed.barrier() on every rank before you save or evaluate, which averages them."
_MASTER_WEIGHTS = "the optimiser steps other tensors than the model's own, such as master weights"
_ZERO = "ZeroRedundancyOptimizer shares the weights at every step"
_JOIN = "under join(), a rank that has run out of data would hold the others back"


def _highest(numbers: Sequence[Any], device: Any) -> list[Any]:
    """Give the highest value that any rank has, for each of some numbers or rows of numbers."""
    tensor = torch.tensor(numbers, dtype=torch.int64, device=device)
    distributed_c10d.all_reduce(tensor, dist.ReduceOp.MAX)
    return list(tensor.tolist())


class Averaging:
    """Averages all models of a script."""

    def __init__(self, traffic: TrafficOption) -> None:
        self._traffic = traffic
        self._models: list[AveragedModel] = []  # in the same order on all ranks
        self._by_wrapper: WeakKeyDictionary[Any, AveragedModel] = WeakKeyDictionary()
        self._undecided: dict[AveragedModel, Any] = {}  # with a sample of the first weights
        self._steps: WeakKeyDictionary[Any, int] = WeakKeyDictionary()  # by optimiser
        register_optimizer_step_post_hook(never_compiled(self._after_step))
        meeting_points.watch(
            collective=self._before_a_collective,
            barrier=self._bring_all_together,
            forward=self._before_forward,
            save=lambda: self._warn("the script saves between two averages, when each PC has weights of its own."),
        )
        self._hold_buffers_back()
        atexit.register(
            self._warn, "the PCs have ended with different weights, since they stopped between two averages."
        )

    def _hold_buffers_back(self) -> None:
        """Keep DDP from sending a model's buffers at every step. They travel with each average."""
        will_sync = DistributedDataParallel.will_sync_module_buffers

        @never_compiled
        def will_sync_module_buffers(wrapper: Any) -> bool:
            model = self._by_wrapper.get(wrapper)
            return not (model and model.steps_alone) and will_sync(wrapper)

        DistributedDataParallel.will_sync_module_buffers = will_sync_module_buffers

    def _warn(self, text: str) -> None:
        if report.OWN.weights_differ:
            report.say(f"{text} {_ADVICE}")

    def _report(self) -> None:
        if (differs := any(each.differs for each in self._models)) != report.OWN.weights_differ:
            report.OWN.weights_differ = differs
            report.OWN.save()

    def _vote(self, is_ready: Callable[[AveragedModel], bool]) -> bool:
        """Settle each model that may be due and that some rank is ready for. Say whether there was one."""
        models = [each for each in self._models if each.may_be_due]
        if not models:
            return False
        modules = [each.module() for each in models]  # which stay alive until the end of this
        ballot = [[is_ready(each), each.steps, module is None] for each, module in zip(models, modules)]
        for model, (someone_is_ready, steps, is_gone) in zip(models, _highest(ballot, models[0].device)):
            if is_gone:
                self._models.remove(model)
            elif someone_is_ready:
                model.after_a_vote(steps)
        self._report()
        return not all(each.may_be_due for each in models)

    def _after_step(self, optimizer: Any, *_: object) -> None:
        count = self._steps[optimizer] = self._steps.get(optimizer, 0) + 1
        held = set(held_by(optimizer))
        for model in self._models:
            model.after_step(held, count)
        if any(each.may_be_due and each.has_finished_a_step for each in self._models):
            self._vote(lambda model: model.has_finished_a_step)
        self._report()

    def _before_a_collective(self) -> None:
        """Answer the ranks that vote at a step, until all have come as far as this collective."""
        while self._vote(lambda _: False):
            pass

    def _before_forward(self) -> None:
        if torch.is_grad_enabled():  # else it may be an evaluation on one rank
            self._vote(lambda _: True)

    def _bring_all_together(self) -> None:
        self._before_a_collective()
        if models := [each for each in self._models if each.steps_alone]:
            modules = [each.module() for each in models]  # which stay alive until the end of this
            ballot = [[each.differs, module is None] for each, module in zip(models, modules)]
            for model, (differs, is_gone) in zip(models, _highest(ballot, models[0].device)):
                if is_gone:
                    self._models.remove(model)
                elif differs:
                    model.bring_together()
            self._report()

    def _obstacles(self, model: AveragedModel) -> dict[str, bool]:
        """Give each reason why a model could not be averaged, and whether it holds on this rank."""
        held = {key for optimizer in self._steps for key in held_by(optimizer)}
        has_strangers = bool(held.difference(*(each.ids for each in self._models)))
        wrappers = [wrapper for wrapper, each in self._by_wrapper.items() if each is model]
        return {
            _MASTER_WEIGHTS: has_strangers and not model.ids <= held,
            _ZERO: any(type(each).__name__ == "ZeroRedundancyOptimizer" for each in self._steps),
            _JOIN: any(each._join_config.enable for each in wrappers),
        }

    def _decide(self, model: AveragedModel) -> None:
        """Let the PCs step alone once the first step has shown how the script trains, or step aside for good."""
        now = guard.sample(model.weights(), model.device)
        if self._undecided[model] is None:
            self._undecided[model] = now
            return
        self._before_a_collective()
        has_stepped = bool(model.held) or not torch.equal(now, self._undecided[model])
        obstacles = self._obstacles(model)
        has_stepped, *holds = _highest([has_stepped, *obstacles.values()], model.device)
        if has_stepped:
            del self._undecided[model]
            model.steps_alone = not any(holds)
            for reason in [reason for reason, it_holds in zip(obstacles, holds) if it_holds][:1]:
                report.cannot_apply(self._traffic, reason)

    def _hook(self, model: AveragedModel, bucket: Any) -> Any:
        if model in self._undecided and bucket.index() == 0:
            self._decide(model)
        if bucket.is_last() or not model.steps_alone:
            self._before_a_collective()
        done = model.share_within_the_pc(bucket) if model.steps_alone else default_hooks.allreduce_hook(None, bucket)
        if bucket.is_last():
            model.after_backward()
            self._report()
        return done

    def switch_for(self, wrapper: Any) -> Switch | None:
        if wrapper.process_group is not dist.group.WORLD:
            report.cannot_apply(self._traffic, "the model is shared by only some of the ranks")
            return None
        if getattr(wrapper, "skip_all_reduce_unused_params", False):
            report.cannot_apply(self._traffic, "skip_all_reduce_unused_params hides the end of a backward pass")
            return None
        pcs = groups.ranks_by_pc(wrapper)
        if len(pcs) == 1:
            report.cannot_apply(self._traffic, "all ranks are on one PC")
            return None
        model = self._by_wrapper[wrapper] = AveragedModel(self._traffic, wrapper, groups.new_groups(wrapper, pcs))
        self._models.append(model)
        self._undecided[model] = None

        def give_up() -> None:
            self._bring_all_together()
            model.steps_alone = model.may_be_due = False

        return Switch(lambda bucket: self._hook(model, bucket), give_up)
