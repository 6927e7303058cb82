"""Weight this rank's gradients, and now and then agree with the other ranks on the shares.

The ranks meet after a step of the optimiser, where all are sure to be. What one of them finds in the way, all learn
there, so all step aside alike. Until their first meeting, the script runs as it is.
"""

from __future__ import annotations

import functools
import os
import statistics
import zlib
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple
from weakref import WeakSet

import torch
import torch.distributed as dist
from torch.nn.modules.batchnorm import _BatchNorm
from torch.nn.parallel import DistributedDataParallel
from torch.optim.optimizer import register_optimizer_step_post_hook
from torch.utils.hooks import unserializable_hook

from .. import groups, report, slots, waits
from ..models import shared_weights
from ..timing import samples_in
from ..tracing import never_compiled
from . import collectives, libraries, loaders, obstacles, pace, shares
from .loaders import DELIVERIES, Batch
from .samplers import BatchSource
from .shares import Sizes

_REGULAR = 0.25  # of the steps take a batch from a loader that the script trains with, at the least


class _Word(NamedTuple):
    """What a rank says at a meeting."""

    obstacle: float
    order: float  # a digest of all ranks' samples in its last batch
    drawn: float  # batches of this epoch
    speed: float
    wish: float  # its weight, or its speed in the last attempt; 0 if there is none
    most_that_fit: float
    pc: float


def _with_gaps_filled(numbers: Sequence[float]) -> list[float]:
    usual = statistics.fmean(filter(None, numbers))
    return [each or usual for each in numbers]


class _Balancer:
    """One for all models of a script."""

    def __init__(self, weight: float) -> None:
        """A `weight` of 0 follows the speeds."""
        self._is_fixed, self._wish = bool(weight), weight or pace.remembered_speed()
        self._models: WeakSet[Any] = WeakSet()
        self._watch, self._pace, self._follower = (
            collectives.watch_all_collectives(),
            pace.OwnPace(),
            shares.SpeedFollower(),
        )
        self._weight, self._device, self._has_gradients = 1.0, torch.device("cpu"), False
        self._steps = self._steps_without_gradients = 0
        self._obstacle = ""  # that lasts
        self._steps_since_the_meeting, self._steps_by_source = 0, Counter[BatchSource]()
        self._last_of: dict[BatchSource, Batch] = {}

    def on_made(self, model: Any) -> None:
        if not groups.has_all_ranks(model):
            self._obstacle = obstacles.SOME_RANKS
            return
        self._models.add(model)
        self._watch.group = self._watch.group or groups.new_gloo_group(model)

        @unserializable_hook  # type: ignore[untyped-decorator]
        def weigh(gradient: Any) -> Any:
            self._has_gradients = True
            return None if self._weight == 1 or libraries.divides_by_all_ranks_tokens() else gradient * self._weight

        for parameter in shared_weights(model):
            if not getattr(parameter._backward_hooks, "is_wslddps", False):  # a script may wrap its model again
                parameter.register_hook(weigh)
                parameter._backward_hooks.is_wslddps = True
        if name := next((type(each).__name__ for each in model.modules() if isinstance(each, _BatchNorm)), ""):
            report.say(f"the model has {name}, so with --balance it does not train exactly as without.")

    def before_a_pass(self, model: Any, inputs: Any) -> None:
        if model in self._models and torch.is_grad_enabled():
            batch, self._device = DELIVERIES.batch_of(samples_in(inputs)), model.device
            self._weight = batch.weight if batch else 1
            self._pace.note_a_pass(batch.size if batch else 0, model.device)

    def _last_training_batch(self) -> Batch | str:
        """Find the one loader that the steps since the last meeting have trained with; or else the obstacle."""
        enough = max(_REGULAR * self._steps_since_the_meeting, 2)
        regular = [source for source, steps in self._steps_by_source.items() if steps >= enough]
        if not regular:
            return obstacles.OWN_BATCHES
        if sum(self._steps_by_source[each] for each in regular) > self._steps_since_the_meeting + 1:
            return obstacles.SEVERAL_LOADERS
        source = regular[-1]  # the script has gone on from one loader to the next
        return source.obstacle or (obstacles.GATHERS if source in self._watch.gathering else self._last_of[source])

    def _words_of_all(self, batch: Batch | None, obstacle: str) -> list[_Word]:
        own = _Word(
            obstacle=obstacles.ALL.index(obstacle),
            order=zlib.crc32(repr(batch.of_all_ranks).encode()) if batch else 0,
            drawn=batch.epoch.drawn if batch and batch.epoch else 0,
            speed=self._pace.take_speed(),
            wish=self._wish,
            most_that_fit=self._pace.most_that_fit(self._device),
            pc=int(os.environ.get("GROUP_RANK", os.environ.get("NODE_RANK", 0))),
        )
        rows = groups.of_all_ranks(torch.tensor(own, dtype=torch.float64, device="cpu"), self._watch.group).tolist()
        return [_Word(*row) for row in rows]

    def _next_sizes(self, source: BatchSource, words: Sequence[_Word]) -> Sizes:
        sizes = DELIVERIES.sizes.get(source, (source.batch_size,) * len(words))
        wishes, speeds = [each.wish for each in words], [each.speed for each in words]
        limits = [max(each.most_that_fit, source.batch_size) for each in words]
        if self._is_fixed:
            return shares.apportion(sum(sizes), _with_gaps_filled(wishes), limits)
        if self._steps == shares.FIRST_MEETING:  # so early, the speeds are those of a script that warms up
            speeds = _with_gaps_filled(wishes) if any(wishes) else wishes
        elif all(speeds):
            pace.remember(speeds[dist.get_rank()])
        return self._follower.next_sizes(self._steps, sizes, speeds, limits) if all(speeds) else sizes

    def _take(self, sizes: dict[BatchSource, Sizes], words: Sequence[_Word], batch: Batch | None) -> None:
        """Cut by these sizes from the first batch on that no rank has drawn."""
        if batch and batch.epoch:
            batch.epoch.change_at(int(max(each.drawn for each in words)), sizes.get(batch.source, ()))
        DELIVERIES.sizes = sizes

    def _tell_of(self, sizes: Sizes, words: Sequence[_Word]) -> None:
        numbers, earlier = slots.OWN.numbers, report.OWN.batch_sizes
        numbers[slots.BATCH_SIZE], numbers[slots.GLOBAL_BATCH_SIZE] = sizes[dist.get_rank()], sum(sizes)
        if list(sizes) not in earlier[-1:]:
            if len(set(sizes)) > 1 or earlier:
                report.say_again(f"--balance gives the ranks batches of {', '.join(map(str, sizes))}.")
            report.OWN.batch_sizes, report.OWN.pc_of_rank = [*earlier, list(sizes)], [int(each.pc) for each in words]
            report.OWN.save()

    def _meet(self) -> None:
        found = self._last_training_batch()
        own_obstacle = self._obstacle or (found if isinstance(found, str) else "")
        cut_so_far = [self._last_of[source] for source in DELIVERIES.sizes if source in self._last_of]
        batch = found if isinstance(found, Batch) else next(iter(cut_so_far), None)
        words = self._words_of_all(batch, own_obstacle)
        obstacle = obstacles.ALL[int(max(each.obstacle for each in words))]
        if obstacle := obstacle or (obstacles.OTHER_ORDER if len({each.order for each in words}) > 1 else ""):
            self._take({}, words, batch)
            slots.OWN.numbers[slots.GLOBAL_BATCH_SIZE] = 0
            report.cannot_balance(obstacle)
        elif batch:
            sizes = self._next_sizes(batch.source, words)
            DELIVERIES.has_cut |= len(set(sizes)) > 1
            self._take({batch.source: sizes}, words, batch)
            self._tell_of(sizes, words)
        self._steps_since_the_meeting, self._steps_by_source, self._last_of = 0, Counter(), {}

    def after_a_step(self, *_: object) -> None:
        if not self._has_gradients:
            self._steps_without_gradients += 1
            if not self._steps and self._steps_without_gradients == shares.FIRST_MEETING:
                report.cannot_balance(self._obstacle or obstacles.NO_DDP)
            return
        if any(model._join_config.enable for model in self._models):  # a rank that has run out of data makes no step
            report.cannot_balance(obstacles.JOIN)
            return
        self._has_gradients, self._steps = False, self._steps + 1
        self._pace.note_a_step()
        if self._steps > 1:  # before the first, a script may look into any loader
            self._steps_since_the_meeting += 1
            self._steps_by_source.update(DELIVERIES.sources.keys())
            self._last_of.update(DELIVERIES.sources)
        DELIVERIES.sources = {}
        if shares.is_time_to_meet(self._steps):
            self._meet()


def start(text: str) -> None:
    """Balance by the text of the variable."""
    if os.environ.get("WORLD_SIZE") == "1":
        return
    balancer = _Balancer(0 if text == "auto" else float(text))
    make, forward = DistributedDataParallel.__init__, DistributedDataParallel.forward
    before_a_pass = never_compiled(balancer.before_a_pass)

    @functools.wraps(make)
    def make_and_balance(model: Any, *arguments: Any, **options: Any) -> None:
        make(model, *arguments, **options)
        balancer.on_made(model)

    @functools.wraps(forward)
    def note_and_forward(model: Any, *arguments: Any, **options: Any) -> Any:
        before_a_pass(model, [arguments, options])
        return forward(model, *arguments, **options)

    DistributedDataParallel.__init__, DistributedDataParallel.forward = make_and_balance, note_and_forward
    register_optimizer_step_post_hook(never_compiled(balancer.after_a_step))
    loaders.watch_all_loaders()
    waits.measure()
