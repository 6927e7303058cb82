"""Findings about torch and the job itself.

A pip command starts with TMPDIR=/var/tmp. From Ubuntu 24.10 on, /tmp is in RAM, and torch's wheels can overflow it.
"""

from wslddp.findings.kind import Kind, Variant

KINDS = {
    "script-missing": Kind(
        "error", "The script {script} cannot be read: {reason}.", "Check its path, which counts from {folder}."
    ),
    "no-torch": Kind(
        "error",
        "{python} cannot import torch: {reason}.",
        "On {pc}, activate the environment that you train in, or name its Python with `--python PATH`.",
        layer="versions",
    ),
    "foreign-python": Kind(
        "error",
        "{python} is a Python for {system}, whose gloo cannot join a job of Linux PCs.",
        "On {pc}, install torch inside WSL or Linux, and name that Python with `--python PATH`.",
        layer="versions",
    ),
    "backend-missing": Kind(
        "error",
        "This torch was built without {backend}.",
        "On {pc}, install PyTorch's own build for Linux: "
        "`TMPDIR=/var/tmp pip install --force-reinstall torch=={version}`.",
        layer="versions",
    ),
    "version-mismatch": Kind(
        "error",
        "{pc} has torch {version} and {other} has {wanted}. Those versions cannot talk to each other.",
        "On {pc}, run `TMPDIR=/var/tmp pip install torch=={wanted}`.",
        variants={
            "can-meet": Variant(
                "their stores speak the same protocol",
                summary="{pc} has torch {version} and {other} has {wanted}. A job can start, but torch does not "
                "promise that different minor versions work together.",
                stops_run=False,
            )
        },
        layer="versions",
    ),
    "nccl-version-mismatch": Kind(
        "error",
        "{pc} has NCCL {version} and {other} has {wanted}. A job that uses NCCL then hangs at its start, with no "
        "message.",
        "On every PC, run `TMPDIR=/var/tmp pip install --force-reinstall torch=={torch}`, which brings its own NCCL.",
        layer="versions",
        needs="nccl",
        stops_run=False,
    ),
    "torch-too-old": Kind(
        "error",
        "wslddp needs torch 2.1 or later, and this is {version}.",
        "On {pc}, run `TMPDIR=/var/tmp pip install --upgrade torch`.",
        layer="versions",
    ),
    "gpu-missing": Kind(
        "error",
        "torch sees no GPU on {pc}, but it does on {others}. NCCL needs one on every PC.",
        "On {pc}, check `nvidia-smi` and install a torch built for CUDA. To train on CPUs, run "
        "`export CUDA_VISIBLE_DEVICES=` on {others}.",
        layer="versions",
        needs="nccl",
        stops_run=False,
    ),
    "no-kernels": Kind(
        "error",
        'torch {version} has no kernels for the {gpu} of {pc}. A job that uses that GPU fails with "no kernel image is '
        'available".',
        "On {pc}, install a build of this torch that has them, or hide that GPU with CUDA_VISIBLE_DEVICES.",
        variants={
            "new": Variant(
                "the GPU is newer than this torch",
                remedy="On every PC, run `TMPDIR=/var/tmp pip install --upgrade --force-reinstall torch`.",
            ),
            "old": Variant(
                "the job has a GPU from before the GTX 16 and RTX 20 series",
                remedy="On every PC, install PyTorch's build for CUDA 12.6, which serves the GTX 900 series to the RTX "
                "40 series. Take the pip command from PyTorch's website, and put `TMPDIR=/var/tmp` before it and "
                "`--force-reinstall` after it.",
            ),
            "far-apart": Variant(
                "the job has such a GPU and one of the RTX 50 series or later",
                remedy="None of PyTorch's current builds serves both the oldest GPU here and the newest. Train without "
                "the PC that has one of them, or hide that GPU with CUDA_VISIBLE_DEVICES.",
            ),
        },
        layer="versions",
        needs="nccl",
        stops_run=False,
    ),
    "gpu-failed": Kind(
        "error",
        "An all-reduce {outcome} on {gpus} of {pc} even with no peer, and works on the others.",
        "On {pc}, update the NVIDIA driver. To train on the others, run `export CUDA_VISIBLE_DEVICES={working}`.",
        layer="collective",
    ),
    "gpus-cannot-talk": Kind(
        "error",
        "Each GPU of {pc} works alone, but an all-reduce between them {outcome}. The network is not to blame.",
        "On {pc}, run `export NCCL_P2P_DISABLE=1 NCCL_SHM_DISABLE=1`, so that they talk through sockets.",
        layer="collective",
    ),
    "collective-fails-alone": Kind(
        "error",
        "An all-reduce {outcome} on {pc} even with no peer, so the network is not to blame.",
        "On {pc}, reinstall torch in a fresh environment; with a GPU, also update the NVIDIA driver.",
        layer="collective",
    ),
    "collective-failed": Kind(
        "error",
        "The all-reduce between the PCs {outcome}, though each passes alone and the network passed its checks.",
        "Run `wslddp --verbose verify` to see torchrun's output.",
        layer="collective",
    ),
    "c10d-failed": Kind(
        "warning",
        "The job {outcome} with c10d rendezvous, and works with static rendezvous.",
        "Give torchrun `--master-addr`, `--master-port` and `--node-rank` in place of its `--rdzv` options.",
        layer="collective",
    ),
    "mixed-cpus": Kind(
        "warning",
        "The processors are Intel's on {intel} and AMD's on {amd}. NCCL {version} can then choose different "
        "algorithms on them, and hang.",
        "On every PC, run `TMPDIR=/var/tmp pip install --upgrade torch`. From 2.7 on, torch brings an NCCL that "
        "has mended this.",
        layer="versions",
        needs="nccl",
        stops_run=False,
    ),
    "kernels-not-compiled": Kind(
        "warning",
        "torch {version} has no compiled kernels for the {gpu} of {pc}, only PTX. The driver must compile that first, "
        "which can take minutes, and libraries such as cuDNN may fail all the same.",
        "On every PC, install a torch that is built for that GPU.",
        layer="versions",
        needs="nccl",
    ),
    "mixed-bf16": Kind(
        "warning",
        "There is no real bf16 on the {gpus} of {pc}, but there is on a GPU of {others}. A job in bf16 then fails, or "
        "waits for a slow emulation. A script that asks each GPU can pick different types.",
        "Have the script use fp16 or fp32 on every GPU. Do not go by torch.cuda.is_bf16_supported(), which can count "
        "the emulation.",
        layer="versions",
        needs="nccl",
    ),
    "gpus-unchecked": Kind(
        "info",
        "It is not known whether torch has kernels for the GPUs of {pc}, or whether they have real bf16.",
        "wslddp can tell that only of NVIDIA's GPUs, and only if {pc} has the same version of wslddp.",
        layer="versions",
        needs="nccl",
        unread="kernels and bf16",
    ),
    "low-memory": Kind(
        "warning",
        "WSL has only {memory} of RAM. Importing torch and training take about {needed} GiB at the least, and Linux "
        "kills a job that runs out.",
        "On {pc}, put memory={wanted}GB, or what Windows can spare, under [wsl2] in %USERPROFILE%\\.wslconfig. Then "
        "run `wsl.exe --shutdown`.",
        layer="versions",
    ),
    "job-differs": Kind(
        "warning",
        "{pc} has {what} than {other}.",
        "If that is not meant, stop the job and make the PCs alike.",
        variants={
            "files": Variant(
                "source or configuration files differ",
                summary="The project on {pc} is not the one on {other}: {files}.",
                remedy="If that is not meant, stop the job and make the PCs alike. `--sync` can do that.",
            ),
            "packages": Variant(
                "packages that the project imports differ",
                summary="{pc} does not have the same {packages} as {other}.",
                remedy="If that is not meant, run `TMPDIR=/var/tmp pip install {pins}` on {pc}, in the "
                "environment that you train in.",
            ),
        },
    ),
    "order-differs": Kind(
        "error",
        "{pc} puts the PCs in the order {own}, and {other} in the order {order}. The first one saves the checkpoints.",
        "If the second order is right, run `wslddp setup {options}` on {pc}.",
        variants={"typed": Variant("--first was typed", remedy="Add `{options}` to the command on every PC.")},
    ),
    "rank-0-moves": Kind(
        "warning",
        "Rank 0 moves from {old} to {pc}. Most scripts save their checkpoints on that PC only.",
        "To go on from a checkpoint that {old} has saved, copy it to {pc} first.",
    ),
    "left-out": Kind(
        "warning",
        "{pc} does not answer, so the job runs without it.",
        "If it is needed, switch it on and start again.",
        variants={
            "for-now": Variant(
                "the job has --min-pcs",
                summary="The job runs without {pc} for now.",
                remedy="Once it is back and ready, it joins after the next save.",
            )
        },
    ),
    "python-missing": Kind(
        "error",
        "Setup has saved {path} as the Python to train with, and there is no such program.",
        "On that PC, name another with `wslddp setup --python PATH`, or none with `wslddp setup --python auto`.",
        variants={
            "typed": Variant(
                "setup was just given it",
                summary="There is no program {path} on that PC.",
                remedy="Check the path. A PC that has its Python elsewhere gets its own `--python PC=PATH`.",
            )
        },
    ),
    "environment-missing": Kind(
        "warning",
        "{pc} does not have the environment {name}, which is active here, so it uses its default Python.",
        "Add `--install` to `wslddp run`, which makes it there. Or name its Python with "
        "`wslddp setup --python {pc}=PATH`.",
        variants={
            "outdated": Variant(
                "--install has made it, and yours has changed since",
                summary="The packages here have changed since --install, so {pc} has the earlier ones.",
                remedy="Add `--install` to `wslddp run` again. It downloads only what is new.",
            )
        },
    ),
    "import-missing": Kind(
        "error",
        "The script imports {names}, which {python} cannot find.",
        "Install that on {pc}, or name another Python with `--python PATH`. A file of the project's "
        "comes with `--sync`.",
        variants={
            "everywhere": Variant(
                "no PC has it",
                remedy="Activate the environment that has it, or install it there. `--install` then brings it to the "
                "remote PCs.",
            )
        },
    ),
    "job-failed": Kind(
        "error",
        "The job on {pc} {how}, so it has ended on every PC.",
        "Read the output on {pc}, then start it again.",
        variants={
            "on-purpose": Variant(
                "you have ended it, which is a note", remedy="To go on with it, run the command again."
            ),
            "taken-back": Variant(
                "its owner has paused or withdrawn it",
                summary="The owner of {pc} has taken it back.",
                remedy="Run the command again once it is lent. With `--retry` or `--min-pcs`, a job goes on by itself.",
            ),
            "resized": Variant(
                "another PC is to join, which is a note",
                summary="The attempt on {pc} has ended, so that another PC can join.",
                remedy="The next one follows by itself.",
            ),
        },
    ),
    "balance-too-large": Kind(
        "error",
        "{pc} has run out of memory, since --balance has made its batch {size} in place of {usual}.",
        "Give it no more than it has had room for: `{weights}`.",
    ),
    "not-balanced": Kind(
        "warning",
        "--balance has stepped aside, since {reason}.",
        "From then on, every rank has had the batch that the script gives it. You can leave the option out.",
        variants={
            "bench": Variant(
                "bench has looked at it",
                summary="The PCs are unequal, but --balance cannot help this script, since {reason}.",
                remedy="To use it, load the training batches through one DataLoader with a DistributedSampler.",
            )
        },
    ),
    "remedy-not-applied": Kind(
        "warning",
        "{option} has not cut the traffic, since {reason}.",
        "Leave the option out. That part of the job has run as the script has it.",
        variants={
            "bench": Variant(
                "bench has looked at it",
                summary="--compress or --average-every cannot cut this job's traffic, since {reason}.",
                remedy="Try the other ways that bench lists.",
            ),
            "no-other-way": Variant(
                "bench has nothing else to suggest",
                summary="--compress or --average-every cannot cut this job's traffic, since {reason}.",
                remedy="Run the job as it is. Or, if the model fits one GPU, use a plain DistributedDataParallel.",
            ),
        },
    ),
    "no-step": Kind(
        "error",
        "The script has ended on {pc} without a training step, so there is nothing to time.",
        "Give it the arguments with which it trains. A step is an optimiser's step(), or a pass through DDP.",
        variants={
            "few": Variant(
                "it has made only a few",
                summary="The script has ended on {pc} after too few steps to time.",
                remedy="Give it the arguments for a longer run. bench ends each trial itself.",
            ),
            "hung": Variant(
                "it goes on running",
                summary="The script has made no training step on {pc} for {seconds} s.",
                remedy="Add `--verbose` to see its output. If it only needs longer, raise `--timeout`.",
            ),
        },
    ),
    "trial-failed": Kind("warning", "The script could not be timed {trial}.", "Add `--verbose` to see its output."),
    "too-large-to-copy": Kind(
        "error",
        "bench runs in a copy of {folder}, and that holds more than {most}.",
        "Move the data out of that folder, and leave a link to it there with `ln -s`. Large data behind a link is "
        "not copied.",
        variants={
            "linked": Variant(
                "a link leads to checkpoints",
                summary="A link in the project leads to checkpoints in {folder}, so bench would copy those too, and "
                "that makes more than {most}.",
                remedy="If the script only reads them, give it their own path and remove the link. If it saves there, "
                "point the link at an empty folder for now.",
            )
        },
    ),
    "weights-differ": Kind(
        "warning",
        "The PCs have ended with different weights, since the job stopped between two averages.",
        "Make its steps a multiple of {steps}. Or call torch.distributed.barrier() on every rank before you save.",
    ),
    "models-apart": Kind(
        "error",
        "With {option}, the ranks have trained different models, so wslddp has ended the job.",
        "Run it without that option. If the script is meant to keep one model, see what it does on only some ranks.",
    ),
    "option-not-loaded": Kind(
        "error",
        "The Python on {pc} cannot load the code for {option}.",
        "Train there with Python 3.9 or later, and do not start it with -E or -I, which ignore PYTHONPATH.",
        variants={
            "older": Variant(
                "its wslddp is older",
                summary="With {option}, the older wslddp on {pc} would not send what the one on {other} expects.",
                remedy="On {pc}, in a copy of the newer source, run `pipx install --force .`.",
            )
        },
    ),
    "arithmetic-changes": Kind(
        "info",
        "{option} changes the arithmetic, so each step may teach the model less.",
        "Compare the loss.",
        variants={
            "rounds": Variant(
                "it only rounds",
                summary="{option} rounds the gradients, so the results are not quite those of plain DDP.",
                remedy="The loss is usually the same. Compare it before a long job.",
            )
        },
    ),
    "run-would-work": Kind(
        "info", "`wslddp run train.py` would work as things are.", "It needs no names and sets the interfaces itself."
    ),
}
