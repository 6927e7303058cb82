"""The real NCCL with no GPU: it makes all of its connections, but no kernel runs, so no tensor moves."""

import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent
JOB = HERE / "job.py"


def library(version):
    """The path of a libnccl that tests/install has fetched."""
    return HERE.parents[2] / f".tools/nccl-{version}/nvidia/nccl/lib/libnccl.so.2"


def build_fake_cuda(folder):
    """Compile the stand-in into a folder for LD_LIBRARY_PATH, under the names that NCCL looks for."""
    name = "libnvidia-ml.so.1"
    options = ["-w", "-shared", "-fPIC", f"-Wl,-soname,{name}"]
    subprocess.run(["gcc", *options, "-o", folder / name, HERE / "fake_cuda.c"], check=True)
    (folder / "libcuda.so").symlink_to(name)
