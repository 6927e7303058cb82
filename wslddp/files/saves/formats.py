"""What a file's format shows about whether it is whole. A format that we do not understand shows nothing."""

import json
import os
import pickletools
import zipfile
from collections import deque
from collections.abc import Iterator
from typing import BinaryIO, Literal

from wslddp.files.info import open_to_read

Soundness = Literal["whole", "broken", "unknown"]

_ARCHIVE = b"PK\3\4"
_OF_TORCH_SAVE = (b".pt", b".pth", b".ckpt")
_SHARD, _SHARDS_INDEX = b".distcp", b".metadata"  # of torch.distributed.checkpoint, which writes the index last
_LARGEST_PARSED = 1 << 24  # bytes
# torch.save writes these records even if it has failed before any data.
_BOOKKEEPING = {"version", "byteorder", ".data/serialization_id", ".format_version", ".storage_alignment"}


def has_checkpoint_name(path: bytes) -> bool:
    return path.endswith((*_OF_TORCH_SAVE, _SHARD, b".safetensors"))


def is_archive(full: bytes) -> bool:
    with open_to_read(full) as file:
        return file.read(len(_ARCHIVE)) == _ARCHIVE


def is_shard(path: bytes) -> bool:
    return path.endswith(_SHARD)


def is_index_of_shards(path: bytes) -> bool:
    return path.endswith(_SHARDS_INDEX)


def _storage_keys(pickled: bytes) -> Iterator[str]:
    """Find the records that torch's pickle refers to, without running it.

    A reference is a tuple that ends with the key, the device and the length.
    """
    recent: deque[object] = deque(maxlen=4)
    for operation, argument, _ in pickletools.genops(pickled):
        if operation.name == "BINPERSID" and isinstance(key := recent[0], str) and key.isdecimal():
            yield key
        elif operation.name not in ("BINPUT", "LONG_BINPUT", "MEMOIZE", "FRAME"):
            recent.append(argument)


def _archive(file: BinaryIO) -> Soundness:
    """Check a zip archive. After an exception, torch.save still closes its own, which then lacks some records."""
    with zipfile.ZipFile(file) as archive:
        records = {each.filename.partition("/")[2]: each for each in archive.infolist()}
        if "data.pkl" not in records:
            return "broken" if "version" in records and records.keys() <= _BOOKKEEPING else "whole"
        if records["data.pkl"].file_size > _LARGEST_PARSED:
            return "unknown"
        keys = _storage_keys(archive.read(records["data.pkl"]))
        return "whole" if all(f"data/{key}" in records for key in keys) else "broken"


def _safetensors(file: BinaryIO, size: int) -> Soundness:
    length = int.from_bytes(file.read(8), "little")
    if size < 8 + length:
        return "broken"
    if length > _LARGEST_PARSED:
        return "unknown"
    header = json.loads(file.read(length))
    ends = (tensor["data_offsets"][1] for name, tensor in header.items() if name != "__metadata__")
    return "whole" if size == 8 + length + max(ends, default=0) else "broken"


def _json(file: BinaryIO) -> Soundness:
    """Check for JSON that has been cut short. JSON lines, or JSON with comments, show nothing."""
    text = file.read().decode(errors="replace").strip()
    try:
        json.loads(text)
    except json.JSONDecodeError as error:
        is_cut = error.pos == len(text) or (text.startswith(("{", "[")) and not text.endswith(("}", "]")))
        return "broken" if is_cut and error.msg != "Extra data" else "unknown"
    return "whole"


def soundness(full: bytes, path: bytes) -> Soundness:
    """Check the file at `full`, which is named `path` in its folder."""
    try:
        with open_to_read(full) as file:
            size = os.fstat(file.fileno()).st_size
            if path.endswith(b".safetensors"):
                return _safetensors(file, size)
            if path.endswith(b".json"):
                return _json(file) if size <= _LARGEST_PARSED else "unknown"
            if file.read(len(_ARCHIVE)) == _ARCHIVE and not is_shard(path):  # a shard is many archives in a row
                return _archive(file)
            return "broken" if path.endswith(_OF_TORCH_SAVE) and not size else "unknown"
    except (zipfile.BadZipFile, json.JSONDecodeError):
        return "broken"
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RuntimeError):
        return "unknown"
