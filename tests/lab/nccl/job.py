"""One rank of a job that lets NCCL connect every rank with every other. For x86-64 only.

Arguments: the path of libnccl, the rank, the number of ranks, this rank's GPU, and a folder that all ranks can write.
The folder carries NCCL's id, as torch's store would.
"""

import ctypes
import mmap
import os
import re
import struct
import subprocess
import sys
import time
from pathlib import Path

_FLOAT32 = 7


class UniqueId(ctypes.Structure):
    _fields_ = [("raw", ctypes.c_ubyte * 128)]


def address_of(function):
    return ctypes.cast(function, ctypes.c_void_p).value


def redirect(address, function):
    """Overwrite the start of the code at an address with a jump to a function."""
    page = ctypes.c_void_p(address - address % mmap.PAGESIZE)
    if ctypes.CDLL(None).mprotect(page, 2 * mmap.PAGESIZE, mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC):
        raise OSError("NCCL's code cannot be made writable")
    jump = b"\x48\xb8" + struct.pack("<Q", address_of(function)) + b"\xff\xe0"  # mov rax, ADDRESS; jmp rax
    ctypes.memmove(address, jump, len(jump))


def load(path, fake_cuda):
    """Load NCCL, and point the CUDA runtime that is built into it at the stand-in. Its wheels keep their symbols."""
    nccl = ctypes.CDLL(path)
    symbols = subprocess.check_output(["nm", path], text=True)
    rows = re.findall(r"^(\w+) [tTW] (cuda[A-Z]\w+|ncclGetVersion)$", symbols, re.MULTILINE)
    offsets = {name: int(offset, 16) for offset, name in rows}
    base = address_of(nccl.ncclGetVersion) - offsets.pop("ncclGetVersion")
    for name, offset in offsets.items():
        redirect(base + offset, getattr(fake_cuda, name, fake_cuda.succeed))
    nccl.ncclGetLastError.restype = ctypes.c_char_p
    return nccl


def wait_for(*paths):
    while not all(path.exists() for path in paths):
        time.sleep(0.05)


def main():
    path, folder = sys.argv[1], Path(sys.argv[5])
    rank, ranks, gpu = map(int, sys.argv[2:5])
    fake_cuda = ctypes.CDLL("libnvidia-ml.so.1")
    nccl = load(path, fake_cuda)
    fake_cuda.cudaSetDevice(gpu)

    def check(status):
        if status:
            print(f"rank {rank} failed: {nccl.ncclGetLastError(None).decode()}", flush=True)
            os._exit(1)

    if rank == 0:
        unique_id = UniqueId()
        check(nccl.ncclGetUniqueId(ctypes.byref(unique_id)))
        (folder / "id.new").write_bytes(bytes(unique_id))
        (folder / "id.new").rename(folder / "id")
    wait_for(folder / "id")
    unique_id, communicator = UniqueId.from_buffer_copy((folder / "id").read_bytes()), ctypes.c_void_p()
    check(nccl.ncclCommInitRank(ctypes.byref(communicator), ranks, unique_id, rank))

    # The ring and the tree are connected now. A send and a receive make NCCL connect each pair as well.
    buffer = ctypes.create_string_buffer(4)
    check(nccl.ncclGroupStart())
    for peer in range(ranks):
        for transfer in (nccl.ncclSend, nccl.ncclRecv):
            check(transfer(buffer, ctypes.c_size_t(1), _FLOAT32, peer, communicator, None))
    check(nccl.ncclGroupEnd())

    (folder / f"connected-{rank}").touch()
    wait_for(*(folder / f"connected-{each}" for each in range(ranks)))
    print(f"rank {rank} of {ranks} is connected", flush=True)
    os._exit(0)  # NCCL would wait for ever for the transfers


main()
