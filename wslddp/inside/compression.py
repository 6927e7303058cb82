"""--compress: give a model the hook that sends its gradients in fewer bytes."""

from __future__ import annotations

import functools
from typing import Any

from torch.distributed.algorithms.ddp_comm_hooks import default_hooks

from . import integers, report
from .guard import EqualWeights
from .models import Hook, Switch, shared_weights
from .powersgd import PowerSgd
from .routes import Route
from .traffic import BITS, TrafficOption


def _is_wider_than_fp16(tensor: Any) -> bool:
    return bool(tensor.element_size() > 2)


class Compression:
    """Compresses the gradients of all models of a script."""

    def __init__(self, traffic: TrafficOption) -> None:
        self._traffic = traffic
        self._routes: dict[tuple[Any, str], Route] = {}  # by the group and the kind of device

    def _compressing_hook(self, model: Any) -> Hook:
        group, kind = model.process_group, self._traffic.kind
        if kind == "fp16":
            return functools.partial(default_hooks.fp16_compress_hook, group)
        if (group, model.device.type) not in self._routes:
            self._routes[group, model.device.type] = Route.of(model)
        route = self._routes[group, model.device.type]
        add = PowerSgd(self._traffic.number).add if kind == "powersgd" else functools.partial(integers.add, BITS[kind])

        def hook(bucket: Any) -> Any:
            gradients = bucket.buffer()
            return route.average(gradients, functools.partial(add, gradients, bucket.parameters()))

        return hook

    def _suits(self, bucket: Any) -> bool:
        """Say whether a bucket can be compressed. A sparse one is small already."""
        if bucket.buffer().is_sparse or bucket.parameters()[0].is_complex():
            return False
        return self._traffic.kind != "fp16" or _is_wider_than_fp16(bucket.buffer())

    def switch_for(self, model: Any) -> Switch | None:
        if self._traffic.kind == "fp16" and not any(map(_is_wider_than_fp16, shared_weights(model))):
            report.cannot_apply(self._traffic, "the model's gradients have only 16 bits already")
            return None
        group, compress = model.process_group, self._compressing_hook(model)
        guard = EqualWeights(self._traffic, model)

        def hook(bucket: Any) -> Any:
            done = compress(bucket) if self._suits(bucket) else default_hooks.allreduce_hook(group, bucket)
            if bucket.is_last():
                guard.after_backward(done)
            return done

        return Switch(hook)
