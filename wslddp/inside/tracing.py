"""Keep torch.compile from tracing wslddp's hooks, which would compile the script again whenever a count changes."""

from collections.abc import Callable
from typing import Any

import torch

is_compiling: Callable[[], bool] = getattr(torch.compiler, "is_compiling", None) or torch._utils.is_compiling


def never_compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Make a function run as plain Python, also where compiled code calls it. That ends the graph there."""

    def call(*arguments: Any, **options: Any) -> Any:  # torch sets an attribute on it, which a method does not allow
        return function(*arguments, **options)

    plain: Callable[..., Any] = torch._disable_dynamo(call)
    return plain
