"""Read this PC's gauges. NVIDIA's library answers fewer questions under WSL, so each is asked by itself."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from typing import Any

import psutil
import pynvml

from wslddp.host.gauges import Gauges


def _temperature_of(gpu: Any) -> float:
    """Ask in the way of newer drivers, and else in the one that they are about to drop."""
    try:
        return float(pynvml.nvmlDeviceGetTemperatureV(gpu, pynvml.NVML_TEMPERATURE_GPU))
    except pynvml.NVMLError:
        return float(pynvml.nvmlDeviceGetTemperature(gpu, pynvml.NVML_TEMPERATURE_GPU))


class GaugeReader:
    """The network's rate counts from one `read` to the next."""

    def __init__(self, interface: str = "") -> None:
        """Without an `interface`, all but loopback count."""
        self._interface = interface
        self._last: tuple[float, int] | None = None  # the time, and the bytes sent by then

    @cached_property
    def _gpus(self) -> list[Any]:
        with suppress(pynvml.NVMLError):
            pynvml.nvmlInit()
            return [pynvml.nvmlDeviceGetHandleByIndex(index) for index in range(pynvml.nvmlDeviceGetCount())]
        return []

    def _of_all_gpus(self, combine: Callable[[Iterable[float]], float], ask: Callable[[Any], float]) -> float | None:
        with suppress(pynvml.NVMLError):
            return combine(map(ask, self._gpus)) if self._gpus else None
        return None

    def _sending_rate(self) -> float | None:
        counters = psutil.net_io_counters(pernic=True)
        chosen = [self._interface] if self._interface in counters else [name for name in counters if name != "lo"]
        now, sent = time.monotonic(), sum(counters[name].bytes_sent for name in chosen)
        before, self._last = self._last, (now, sent)
        return max(sent - before[1], 0) / (now - before[0]) if before else None

    def read(self) -> Gauges:
        ram, gpu_memory = psutil.virtual_memory(), pynvml.nvmlDeviceGetMemoryInfo
        return Gauges(
            gpu_load=self._of_all_gpus(max, lambda gpu: pynvml.nvmlDeviceGetUtilizationRates(gpu).gpu / 100),
            gpu_used_bytes=self._of_all_gpus(sum, lambda gpu: gpu_memory(gpu).used),
            gpu_total_bytes=self._of_all_gpus(sum, lambda gpu: gpu_memory(gpu).total),
            gpu_celsius=self._of_all_gpus(max, _temperature_of),
            ram_used_bytes=ram.total - ram.available,
            ram_total_bytes=ram.total,
            sent_bytes_per_second=self._sending_rate(),
        )
