"""Exchange one bucket after another beside the backward pass.

An exchange is plain code that waits for each of its collectives. With NCCL, waiting holds up only a CUDA stream, so it
gets a stream of its own. With gloo it holds up the caller, so it also gets a thread.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from typing import Any

import torch


class Background:
    """Runs exchanges in the order in which they are started, so that all ranks' collectives match."""

    def __init__(self, *, in_a_thread: bool) -> None:
        """The collectives of a thread need a group that nothing else uses."""
        self._thread = ThreadPoolExecutor(1, "wslddp") if in_a_thread else None
        self._streams: dict[Any, Any] = {}  # by device

    def _once_computed(self, gradients: Any) -> Any:
        """Give a context whose work on a GPU begins when the gradients are ready."""
        if not gradients.is_cuda:
            return nullcontext()
        device = gradients.device
        if device not in self._streams:
            self._streams[device] = torch.cuda.Stream(device)
        self._streams[device].wait_stream(torch.cuda.current_stream(device))
        return torch.cuda.stream(self._streams[device])

    def start(self, gradients: Any, exchange: Callable[[], None]) -> Any:
        """Start an exchange that changes the gradients in place, and give the future that DDP waits for."""
        done = torch.futures.Future(devices=[gradients.device] if gradients.is_cuda else None)
        once_computed = self._once_computed(gradients)

        def run() -> None:
            try:
                with once_computed:
                    exchange()
                    done.set_result(gradients)
            except Exception as error:
                done.set_exception(error)

        if self._thread:
            self._thread.submit(run)
        else:
            run()
        return done.then(lambda future: future.value())  # DDP would take the exception itself for the result
