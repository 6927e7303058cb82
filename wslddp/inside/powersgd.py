"""--compress powersgd: send each matrix of gradients as two thin ones (Vogels and others, arXiv 1905.13727).

torch has a hook for it, which does not last: its carried error holds the PCs' difference, and so grows without bound.
It also blocks the backward pass, is slow for bfloat16, and calls CUDA for a model on the CPU.
"""

import os
from collections import Counter
from collections.abc import Sequence
from typing import Any

import torch
import torch.distributed as dist

from .report import TIMING_VARIABLE

# Steps with whole gradients, which change fastest at the start. bench times only what comes after them.
WARM_UP = 2 if os.environ.get(TIMING_VARIABLE) else 10
# gloo sums bfloat16 from torch 2.3 on. But 2.2 to 2.4 can be in one job, and all its PCs must decide alike.
_WIRE = torch.bfloat16 if tuple(map(int, torch.__version__.split(".")[:2])) >= (2, 5) else torch.float32
_LEAST_SAVING = 2  # times, for a matrix to be worth compressing


def _sums(tensors: Sequence[Any], group: Any) -> list[Any]:
    """Add tensors over a group, in one message. Sending them at half width pays for twice the rank."""
    flat = torch.cat([each.reshape(-1).to(_WIRE) for each in tensors])
    dist.all_reduce(flat, group=group)
    parts = flat.float().split([each.numel() for each in tensors])
    return [part.view(each.shape) for part, each in zip(parts, tensors)]


def _orthonormal(columns: Any) -> Any:
    return torch.linalg.qr(columns).Q


class _Matrix:
    """What is kept of one parameter: the last right factor, and what this PC has not been able to send."""

    def __init__(self, gradient: Any, rank: int) -> None:
        self._error = torch.zeros_like(gradient)
        same_on_all_pcs = torch.Generator().manual_seed(0)
        start = torch.randn(gradient.shape[1], rank, generator=same_on_all_pcs, device="cpu", dtype=torch.float32)
        self._right = start.to(gradient.device)

    def own_left(self, gradient: Any) -> Any:
        """Add the carried error to the gradient, and give this PC's part of the left factor."""
        return gradient.add_(self._error).float() @ _orthonormal(self._right)

    def finish(self, gradient: Any, left: Any, own_right: Any, right: Any) -> None:
        """Put the factors' product in the gradient's place. An overflow, which AMP skips, leaves no trace."""
        is_finite = right.isfinite().all()
        torch.where(is_finite, gradient - (left @ own_right.T).to(gradient.dtype), self._error, out=self._error)
        # A parameter that was unused gives zeros, from which the iteration would never recover.
        self._right = torch.where(is_finite & (right != 0), right, self._right)
        gradient.copy_(left @ right.T)


class PowerSgd:
    """One model's."""

    def __init__(self, rank: int) -> None:
        self._rank = rank
        self._passes: Counter[int] = Counter()  # by the parameter's id, since DDP rearranges its buckets
        self._matrices: dict[int, _Matrix] = {}

    def _is_worth_it(self, parameter: Any) -> bool:
        if parameter.dim() < 2 or not parameter.numel():
            return False
        sent = self._rank * (len(parameter) + parameter.numel() // len(parameter))
        return bool(_LEAST_SAVING * sent < parameter.numel())

    def add(self, gradients: Any, parameters: Sequence[Any], group: Any) -> None:
        """Replace a bucket's gradients by an approximation of their sum over a group."""
        self._passes.update(map(id, parameters))
        if self._passes[id(parameters[0])] <= WARM_UP:
            dist.all_reduce(gradients, group=group)
            return
        small, large = [], []
        for parameter, gradient in zip(parameters, gradients.split([each.numel() for each in parameters])):
            if self._is_worth_it(parameter):
                rows = gradient.view(len(parameter), -1)
                if id(parameter) not in self._matrices:
                    self._matrices[id(parameter)] = _Matrix(rows, self._rank)
                large.append((self._matrices[id(parameter)], rows))
            else:
                small.append(gradient)

        sums = _sums([*small, *(matrix.own_left(rows) for matrix, rows in large)], group)
        for gradient, total in zip(small, sums):
            gradient.copy_(total)
        if large:
            lefts = [_orthonormal(total) for total in sums[len(small) :]]
            own_rights = [(rows.float().T @ left).to(_WIRE).float() for (_, rows), left in zip(large, lefts)]
            for (matrix, rows), *factors in zip(large, lefts, own_rights, _sums(own_rights, group)):
                matrix.finish(rows, *factors)
