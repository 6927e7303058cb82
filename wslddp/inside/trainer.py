"""Note how large a step of transformers' Trainer is. With --min-pcs, keep it so on any number of ranks.

The Trainer works out anew from the global batch how far a saved run has come. With another one, it would repeat data
or end early.
"""

from __future__ import annotations

import functools
import os
from contextlib import suppress
from typing import Any

from . import report, slots
from .slots import OWN

VARIABLE = "WSLDDP_MEANT_FOR"  # the number of ranks that the script's batch is meant for
_adjusted: list[Any] = []  # a script may give several Trainers the same arguments


def _has_a_fixed_layout(arguments: Any) -> bool:
    """Say whether the saves are sharded by rank, or something else than the Trainer decides on accumulation."""
    of_accelerate = getattr(getattr(arguments, "accelerator_config", None), "gradient_accumulation_kwargs", None)
    return bool(arguments.deepspeed or arguments.fsdp or "num_steps" in (of_accelerate or ()))


def _keep_the_batch(arguments: Any) -> None:
    if any(arguments is each for each in _adjusted):
        return
    _adjusted.append(arguments)
    ranks, typed = int(os.environ["WORLD_SIZE"]), arguments.gradient_accumulation_steps
    meant_for, is_fixed = int(os.environ.get(VARIABLE, ranks)), _has_a_fixed_layout(arguments)
    if meant_for != ranks and (is_fixed or typed * meant_for % ranks):
        report.say(f"the global batch of {meant_for} ranks cannot be kept on {ranks}, so the job trains with theirs.")
        meant_for = ranks
    elif meant_for != ranks:
        arguments.gradient_accumulation_steps = kept = typed * meant_for // ranks
        report.say(
            f"the Trainer accumulates {kept} batches, not {typed}, to keep the global batch of {meant_for} ranks."
        )
    OWN.numbers[slots.BATCHES], OWN.numbers[slots.MEANT_FOR] = typed * meant_for, meant_for
    OWN.numbers[slots.IS_SHARDED] = is_fixed


def watch(module: Any) -> None:
    """Take a Trainer's arguments just before it hands their accumulation on to Accelerate."""
    with suppress(AttributeError):
        create = module.Trainer.create_accelerator_and_postprocess

        @functools.wraps(create)
        def keep_and_create(trainer: Any, *arguments: Any, **options: Any) -> Any:
            with suppress(Exception):
                _keep_the_batch(trainer.args)
            return create(trainer, *arguments, **options)

        module.Trainer.create_accelerator_and_postprocess = keep_and_create
