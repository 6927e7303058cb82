"""Damages what torch.save writes in many ways, and prints as JSON each traceback that torch.load then gives."""

import io
import itertools
import json
import tempfile
import traceback
from pathlib import Path

import torch

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\n"


def saved(as_zip):
    stream = io.BytesIO()
    torch.save({"weight": torch.ones(60, 60), "step": 3}, stream, _use_new_zipfile_serialization=as_zip)
    return stream.getvalue()


def damaged(whole):
    for length in (0, 1, 4, 22, 30, 100, 1000, 5000, len(whole) - 30):
        yield f"cut at {length}", whole[:length]
        yield f"zeros from {length}", whole[:length].ljust(len(whole), b"\0")
        yield f"zeros up to {length}", whole[length:].rjust(len(whole), b"\0")
    yield "a pointer of Git LFS", LFS_POINTER
    yield "a web page", b"<!DOCTYPE html>"


tracebacks = {}
with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "checkpoint.pt")
    for as_zip, weights_only in itertools.product((True, False), repeat=2):
        for damage, data in damaged(saved(as_zip)):
            path.write_bytes(data)
            try:
                torch.load(path, weights_only=weights_only)
            except Exception:
                tracebacks[f"{damage}, {as_zip=}, {weights_only=}"] = traceback.format_exc()
print(json.dumps(tracebacks))
