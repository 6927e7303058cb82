"""Rounds and adds a bucket of fake tensors, and prints the operations and the memory that it has taken.

    fake_tensors.py cpu|cuda

A fake tensor has no values, so reading one raises an error. One on `cuda` needs a CUDA build of torch, but no GPU.
"""

import json
import sys
import weakref

import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode

from wslddp.inside.rounding import Blocks, add_up, encode


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names, self.most, self._sizes = set(), 0, weakref.WeakKeyDictionary()

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        result = operation(*arguments, **(options or {}))
        if operation.namespace == "aten" and not operation.is_view:
            self.names.add(operation.overloadpacket.__name__.strip("_"))
            if not operation._schema.is_mutable:
                self._sizes[result.untyped_storage()] = result.untyped_storage().nbytes()
                self.most = max(self.most, sum(self._sizes.values()))
        return result


def exchange(gradients, bits):
    blocks = Blocks(gradients, [1, len(gradients) - 1], 1)
    rows = encode(blocks.read(), bits)
    blocks.write(add_up([rows, rows], bits))
    return rows.device.type


with FakeTensorMode():
    bucket = torch.empty(1_000_001, device=sys.argv[1])
    with Recorder() as recorder:
        [device] = {exchange(bucket, bits) for bits in (4, 8)}
print(json.dumps({"device": device, "operations": sorted(recorder.names), "most_buckets": recorder.most / 4e6}))
