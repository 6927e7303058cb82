"""GPUs for a torch that has none. The faults load this into every Python that a PC's user starts.

As with real CUDA, asking whether it is available starts it, and a process forked after that cannot use it. On a build
for CUDA, only the questions are answered here, and using a GPU is left to the real torch. On a build for CPUs, tensors
stay on the CPU and gloo carries what is meant for NCCL. Making a tensor then fails on a GPU that torch has no kernels
for.
"""

import os
from types import SimpleNamespace

import torch


class _OnTheCpu(torch.overrides.TorchFunctionMode):
    def __init__(self, has_kernels):
        super().__init__()
        self._has_kernels = has_kernels

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        keywords = keywords or {}
        if str(keywords.get("device")).startswith("cuda") and not self._has_kernels:
            raise RuntimeError("CUDA error: no kernel image is available for execution on the device")
        return function(*arguments, **keywords | ({"device": "cpu"} if "device" in keywords else {}))


class Gpus:
    def __init__(self, count):
        self.count = count
        self.broken = None  # the number of a GPU that cannot be used
        self.need_sockets = False  # between two of them, NCCL fails unless it is told to use sockets
        self.nccl = "2.27.5"
        self.capabilities = [(8, 6)] * count
        self.architectures = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120", "compute_120"]  # as for CUDA 13
        self._started_in = None
        self._is_really_available = torch.cuda.is_available
        self._init_process_group = torch.distributed.init_process_group
        torch.cuda.is_available = self._is_available
        torch.cuda.device_count = lambda: len(self._visible())
        torch.cuda.get_device_properties = self._properties
        if not torch.version.cuda:
            torch.cuda.get_arch_list = lambda: self.architectures if self._is_available() else []
            torch.cuda.set_device, torch.cuda.synchronize = self._set_device, lambda: None
            torch.cuda.nccl.version = lambda: tuple(map(int, self.nccl.split(".")))
            torch.distributed.is_nccl_available = lambda: True
            torch.distributed.init_process_group = self._start_group

    def _visible(self):
        chosen = os.environ.get("CUDA_VISIBLE_DEVICES")
        return list(range(self.count)) if chosen is None else [int(word) for word in chosen.split(",") if word]

    def _is_available(self):
        self._is_really_available()
        self._started_in = self._started_in or os.getpid()
        return bool(self._visible())

    def _properties(self, number):
        major, minor = self.capabilities[self._visible()[number]]
        return SimpleNamespace(name="NVIDIA Lab GPU", total_memory=12 << 30, major=major, minor=minor)

    def _has_kernels(self, number):
        """A binary runs on its own and the later members of its generation, and PTX on any later GPU."""
        gpu = self._properties(number)
        binaries = {f"sm_{gpu.major}{minor}" for minor in range(gpu.minor + 1)}
        ptx = {f"compute_{earlier}" for earlier in range(10 * gpu.major + gpu.minor + 1)}
        return bool(torch.version.hip or (binaries | ptx).intersection(self.architectures))

    def _set_device(self, device):
        if self._started_in not in (None, os.getpid()):
            raise RuntimeError("Cannot re-initialize CUDA in forked subprocess")
        if self._visible()[device.index] == self.broken:
            raise RuntimeError("CUDA error: unspecified launch failure")
        _OnTheCpu(self._has_kernels(device.index)).__enter__()

    def _start_group(self, backend):
        sockets_only = all(os.environ.get(f"NCCL_{way}_DISABLE") == "1" for way in ("P2P", "SHM"))
        if backend == "nccl" and self.need_sockets and os.environ["LOCAL_WORLD_SIZE"] != "1" and not sockets_only:
            raise RuntimeError("NCCL error: unhandled cuda error")
        self._init_process_group("gloo")
