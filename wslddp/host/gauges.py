"""How busy a PC's GPUs, memory and network are. What cannot be read is None."""

from typing import Annotated

import msgspec

Measure = Annotated[float, msgspec.Meta(ge=0, le=1e18)] | None


class Gauges(msgspec.Struct, frozen=True, omit_defaults=True):
    """Of several GPUs, it has the highest load and temperature, and all of the memory."""

    gpu_load: Measure = None  # from 0 to 1
    gpu_used_bytes: Measure = None
    gpu_total_bytes: Measure = None
    gpu_celsius: Measure = None
    ram_used_bytes: Measure = None
    ram_total_bytes: Measure = None
    sent_bytes_per_second: Measure = None
