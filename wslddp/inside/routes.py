"""The way that a bucket takes: to the first rank of its PC, between those first ranks, and back."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch.distributed as dist

from . import groups
from .background import Background


@dataclass(frozen=True)
class Route:
    """One rank's part in it."""

    ranks: int
    between_pcs: Any  # the group of each PC's first rank; None on the other ranks
    own_pc: Any  # the group of this PC's ranks; None if no PC has several
    background: Background

    @classmethod
    def of(cls, model: Any) -> Route:
        """Find a model's route. Where ranks share a PC with no other PC in the job, each counts as one."""
        group = model.process_group
        needs_thread = groups.backend_name(group, model.device) != "nccl"
        if not groups.has_all_ranks(model):
            return cls(group.size(), group, None, Background(in_a_thread=False))
        background, pcs = Background(in_a_thread=needs_thread), groups.ranks_by_pc(model)
        if 1 < len(pcs) < group.size():
            firsts = [min(ranks) for ranks in pcs]
            return cls(group.size(), groups.new_groups(model, [firsts]), groups.new_groups(model, pcs), background)
        everyone = groups.new_groups(model, [list(range(group.size()))]) if needs_thread else group
        return cls(group.size(), everyone, None, background)

    def average(self, gradients: Any, add_between_pcs: Callable[[Any], None]) -> Any:
        """Start to average a bucket, and give its future. The function adds the gradients in place, over a group."""

        def exchange() -> None:
            gradients.div_(self.ranks)
            if self.own_pc:
                dist.reduce(gradients, dist.get_global_rank(self.own_pc, 0), group=self.own_pc)
            if self.between_pcs:
                add_between_pcs(self.between_pcs)
            if self.own_pc:
                dist.broadcast(gradients, dist.get_global_rank(self.own_pc, 0), group=self.own_pc)

        return self.background.start(gradients, exchange)
