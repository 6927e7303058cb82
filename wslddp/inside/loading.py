"""Change a library just after the script has imported it. A Python that never imports torch is left as it is."""

from __future__ import annotations

import importlib.util
import os
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from . import slots, steps, trainer
from .balancing import shares
from .report import TIMING_VARIABLE
from .traffic import TrafficOption

Patch = Callable[[Any], None]


class _Finder:
    """Lets the other finders find a module, and calls a function once that has run."""

    def __init__(self, name: str, patch: Patch) -> None:
        self._name, self._patch, self._is_searching = name, patch, False

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != self._name or self._is_searching:
            return None
        self._is_searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._is_searching = False
        if spec and spec.loader:  # libraries also look for torch without importing it, so we stay until it runs
            run = spec.loader.exec_module

            def run_and_patch(module: ModuleType) -> None:
                run(module)
                if module.__name__ == name and self in sys.meta_path:
                    sys.meta_path.remove(self)
                    self._patch(module)

            spec.loader.exec_module = run_and_patch  # type: ignore[method-assign]
        return spec


def after_import(name: str, patch: Patch) -> None:
    if name in sys.modules:
        patch(sys.modules[name])
    else:
        sys.meta_path.insert(0, _Finder(name, patch))


def start() -> None:
    traffic, counts_steps = TrafficOption.of_this_process(), slots.VARIABLE in os.environ

    balance = os.environ.get(shares.VARIABLE)

    def patch(torch: object) -> None:
        if traffic:
            from . import models

            models.apply_to_all(traffic)
        if balance:
            from .balancing import balancer, libraries

            balancer.start(balance)
            after_import("accelerate.data_loader", libraries.watch_accelerate)
            after_import("transformers.trainer", libraries.watch_trainer)
        if os.environ.get(TIMING_VARIABLE):  # last, so that an average counts towards the step that it follows
            from . import timing

            timing.start(traffic.number if traffic and traffic.kind == "average" else 1, is_balanced=bool(balance))
        if counts_steps:
            steps.count_steps(torch)

    after_import("torch", patch)
    if counts_steps:
        after_import("torch.distributed.checkpoint.state_dict_saver", steps.count_background_saves)
        after_import("transformers.trainer", trainer.watch)
