"""Findings about torch and the job itself."""

from wslddp.findings.kind import Kind

KINDS = {
    "script-missing": Kind(
        "error", "The script {script} cannot be read: {reason}.", "Check its path, which counts from {folder}."
    ),
    "no-torch": Kind(
        "error",
        "{python} cannot import torch: {reason}.",
        "On {pc}, activate the environment that you train in, or name its Python with `--python PATH`.",
    ),
    "foreign-python": Kind(
        "error",
        "{python} is a Python for {system}, whose gloo cannot join a job of Linux PCs.",
        "On {pc}, install torch inside WSL or Linux, and name that Python with `--python PATH`.",
    ),
    "backend-missing": Kind(
        "error",
        "This torch was built without {backend}.",
        "On {pc}, install PyTorch's own build for Linux: `pip install --force-reinstall torch=={version}`.",
    ),
    "version-mismatch": Kind(
        "error",
        "{pc} has torch {version} and {other} has {wanted}. Different minor versions cannot talk to each other.",
        "On {pc}, run `pip install torch=={wanted}`.",
    ),
    "torch-too-old": Kind(
        "error",
        "wslddp needs torch 2.1 or later, and this is {version}.",
        "On {pc}, run `pip install --upgrade torch`.",
    ),
    "gpu-missing": Kind(
        "error",
        "torch sees no GPU on {pc}, but it does on {others}. NCCL needs one on every PC.",
        "On {pc}, check `nvidia-smi` and install a torch built for CUDA. To train on CPUs, run "
        "`export CUDA_VISIBLE_DEVICES=` on {others}.",
    ),
    "collective-fails-alone": Kind(
        "error",
        "An all-reduce {outcome} on {pc} even with no peer, so the network is not to blame.",
        "On {pc}, reinstall torch in a fresh environment; with a GPU, also update the NVIDIA driver.",
    ),
    "collective-failed": Kind(
        "error",
        "The all-reduce between the PCs {outcome}, though each passes alone and the network passed its checks.",
        "Run `wslddp --verbose verify` to see torchrun's output.",
    ),
    "c10d-failed": Kind(
        "warning",
        "The job {outcome} with c10d rendezvous, and works with static rendezvous.",
        "Give torchrun `--master-addr`, `--master-port` and `--node-rank` in place of its `--rdzv` options.",
    ),
    "job-differs": Kind(
        "warning", "{pc} has {what} than {other}.", "If that is not meant, stop the job and make the PCs alike."
    ),
    "job-failed": Kind(
        "error", "The job on {pc} {how}, so it has ended on every PC.", "Read the output on {pc}, then start it again."
    ),
    "run-would-work": Kind(
        "info", "`wslddp run train.py` would work as things are.", "It needs no names and sets the interfaces itself."
    ),
}
