"""Findings as `wslddp explain` words them. A log shows less than verify does, so these say what decides."""

from collections.abc import Mapping

from wslddp.findings.kind import Kind, Variant

_VERIFY = "`wslddp verify {port}` on every PC"
_SETUP = "`wslddp setup --peer OTHER {port}`"
_ADDRESS = f"On {{pc}}, run {_SETUP}, or set GLOO_SOCKET_IFNAME to its LAN interface. {_VERIFY} names that interface."


def _error(cause: str, remedy: str, variants: Mapping[str, Variant] | None = None) -> Kind:
    """Make an entry. {seen} is what the log shows, and {port} is '--port N' where the job has a port of its own."""
    return Kind("error", f"{{seen}} {cause}".strip(), remedy, variants=variants or {})


def _variant(when: str, cause: str, remedy: str) -> Variant:
    return Variant(when, remedy, f"{{seen}} {cause}".strip())


def _in_container(otherwise: str) -> dict[str, Variant]:
    cause = "That is the address or name of a Docker container or of its bridge, which no other PC can reach."
    remedy = (
        f"If the job on {{pc}} runs in a container, start that as `wslddp env --for docker` says. Otherwise {otherwise}"
    )
    return {"container": _variant("the address is Docker's", cause, remedy)}


def _local(when: str, remedy: str) -> Variant:
    """Make a variant for a fault that lies within one PC."""
    return _variant(when, "It is not the network.", remedy)


_GPU_FAULTS = {
    "old-driver": _local(
        "the driver is too old",
        "On {pc}, update the NVIDIA driver; for WSL, in Windows. Or install a torch that is built for an older CUDA.",
    ),
    "other-build": _local(
        "torch was not built for the GPU",
        "On {pc}, install torch, and the packages with kernels of their own, in builds that support this GPU. A new "
        "GPU needs a build for a newer CUDA, and an old one for an older CUDA.",
    ),
    "attention": _local(
        "the GPU cannot run an attention kernel",
        "On every PC, choose another attention, and let torch pick its kernel. In transformers, that is "
        '`attn_implementation="sdpa"`.',
    ),
    "number-format": _local(
        "the GPU lacks bf16, tf32 or fp8",
        "On every PC, train in fp16 or fp32 instead, or leave {pc} out of the job.",
    ),
    "old-gpu": _local(
        "the GPU is too old for another kernel",
        "On every PC, do without what brings that kernel, such as torch.compile, Triton or a quantisation. Or leave "
        "{pc} out of the job.",
    ),
    "libcuda": _local(
        "libcuda.so is not found",
        "WSL has it in a folder of its own. On {pc}, run `export LD_LIBRARY_PATH=/usr/lib/wsl/lib:$LD_LIBRARY_PATH "
        "LIBRARY_PATH=/usr/lib/wsl/lib:$LIBRARY_PATH` before the job. If it is not there, install the NVIDIA driver; "
        "for WSL, in Windows.",
    ),
    "library": _local(
        "another of NVIDIA's libraries is not found",
        "On {pc}, install torch and the packages that are built on it anew, in a fresh environment and all for one "
        "version of CUDA. If the file is there, add its folder to LD_LIBRARY_PATH.",
    ),
    "compiler": _local(
        "a kernel cannot be compiled",
        "On {pc}, install a C compiler and Python's headers: `sudo apt-get install build-essential python3-dev`.",
    ),
}

KINDS = {
    "unresolvable-peer-name": _error(
        "This PC cannot look that name up.",
        "On {pc}, run `wslddp setup --peer {name}`. Or start the job with `wslddp run`, which needs no names.",
        {
            **_in_container("start the job with `wslddp run`, which needs no names."),
            "ray": _variant(
                "it is the name of Ray's head",
                "This PC cannot look that name up.",
                "On {pc}, give Ray the head's LAN address instead. `wslddp env --for ray` prints the command.",
            ),
        },
    ),
    "rendezvous-port-blocked": _error(
        "A firewall or WSL's NAT keeps that rendezvous port shut, or the address is wrong.",
        f"On {{pc}}, run {_SETUP}. {_VERIFY} shows whether the port is open.",
        _in_container("give torchrun that PC's LAN address."),
    ),
    "random-port-blocked": _error(
        "The kernel picks that port anew on every run, and a firewall or WSL's NAT keeps it shut.",
        f"On {{pc}}, run {_SETUP}. {_VERIFY} shows whether such ports are open.",
    ),
    "relay-dead-backend": _error(
        "That is how a Windows port forward behaves when nothing listens behind it.",
        f"Start the job on {{pc}} first. If it was running, its forward is stale: run {_SETUP} there.",
    ),
    "no-store-host": _error(
        "No PC started the store: its host was not running, or did not take the endpoint for itself.",
        "On the endpoint's PC, add `--rdzv-conf is_host=1` to torchrun, or use `wslddp run`. While the job waits, "
        "`ss -ltn` there shows whether anything listens.",
    ),
    "version-mismatch": _error(
        "The PCs have versions of torch or NCCL that cannot talk to each other.",
        "Compare `pip show torch` on every PC, and install one version.",
        {
            "ray": _variant(
                "Ray says so", "", "Compare `ray --version` and `python --version` on every PC, and install the head's."
            ),
            "on-one-pc": _local(
                "two packages of one PC do not fit",
                "On {pc}, install torch and the packages that are built on it anew, in a fresh environment.",
            ),
            "nccl-library": _local(
                "one PC loads an older NCCL than its torch wants",
                "On {pc}, take any other NCCL out of LD_LIBRARY_PATH and LD_PRELOAD. If that does not help, install "
                "torch anew in a fresh environment: two nvidia-nccl packages overwrite each other.",
            ),
        },
    ),
    "port-in-use": _error(
        "An earlier job, or another program, has it.",
        "On {pc}, `ss -ltnp` names the process. End it, or give torchrun another port.",
    ),
    "other-service": _error("Another program owns that port.", "Give torchrun another port, on every PC."),
    "port-range-exhausted": _error(
        "No port may be free in the range that the kernel picks from.",
        "On {pc}, `ss -tanp` shows who holds them. `wslddp verify` names the program.",
    ),
    "gloo-advertises-loopback": _error("A PC tells its peers to dial loopback, which leads each to itself.", _ADDRESS),
    "gloo-advertises-nat-address": _error(
        "That looks like an address inside another PC's WSL, which no one else can reach.",
        f"On {{pc}}, run {_SETUP}. `ip addr` there shows whether the address is WSL's.",
    ),
    "gloo-advertises-wrong-address": _error(
        "A PC advertises a Docker, VPN or IPv6 address, not its LAN's.",
        _ADDRESS,
        _in_container("set GLOO_SOCKET_IFNAME to the value that `wslddp env` prints."),
    ),
    "wrong-gloo-ifname": _error(
        "GLOO_SOCKET_IFNAME must be the exact name of an interface on this very PC.",
        "On {pc}, `wslddp env` prints the right value.",
    ),
    "wrong-nccl-ifname": _error(
        "NCCL does not use the interface that the peers can reach.",
        "On {pc}, set NCCL_SOCKET_IFNAME to the value that `wslddp env` prints.",
        _in_container("set NCCL_SOCKET_IFNAME to the value that `wslddp env` prints."),
    ),
    "large-packets-lost": _error("Large packets may be lost on the way (MTU).", f"{_VERIFY} tests that."),
    "foreign-python": _error(
        "A PC runs torch on macOS or native Windows, which cannot join a job of Linux PCs.",
        "Run the job inside WSL or Linux on every PC.",
    ),
    "backend-missing": _error("", "On {pc}, install a torch built for CUDA inside WSL or Linux, or use gloo."),
    "world-size-or-rank-mismatch": _error(
        "The PCs disagree on their number, their ranks or the job's id, or one was never started.",
        "Compare --nnodes, --node-rank and --rdzv-id on every PC; for Lightning, num_nodes and devices. "
        "`wslddp run` sets them itself.",
        {
            "ray": _variant(
                "Ray waits for resources",
                "A PC has not joined, or the job asks for more than the PCs have.",
                "Compare `ray status` with the job's number of workers, and with what each of them needs.",
            ),
            "random-id": _variant(
                "the job has no id",
                "Each PC makes up another, and PCs with different ids never meet.",
                "Give torchrun the same `--rdzv-id` on every PC, and check that no unset variable stands there. "
                "`wslddp run` needs none.",
            ),
        },
    ),
    "no-launcher": _error("The script was started without a launcher.", "Start it with `wslddp run` or torchrun."),
    "peer-died": _error(
        "That is an echo: another PC's job ended, or that PC slept or shut WSL down.",
        "Look at the other PC's log. `wslddp explain THIS_LOG OTHER_LOG` names the first failure.",
        {
            "one-pc": _variant(
                "the job has one PC",
                "That is an echo: another rank on this PC ended.",
                "Look for that rank's last lines. If it left none, `dmesg` shows whether Linux killed it.",
            )
        },
    ),
    "ranks-diverged": _error(
        "The ranks do not do the same thing, or one is far behind.",
        "Check that every PC has the same script, model and number of batches. `TORCH_DISTRIBUTED_DEBUG=DETAIL` "
        "names the collective that differs.",
        {
            "late": _variant(
                "one rank seems busy",
                "One rank is still busy, as with preparing data or saving, and the others gave up waiting for it.",
                "Do that work before the job, or give init_process_group a longer timeout. The Trainer calls it "
                "ddp_timeout.",
            )
        },
    ),
    "stray-connection": _error(
        "Something that is not part of this job called one of its ports.", "Stop port scans and earlier jobs."
    ),
    "nccl-comm-id-set": _error("NCCL_COMM_ID is set, which torch does not need.", "On {pc}, run `unset NCCL_COMM_ID`."),
    "duplicate-gpu": _error(
        "Two ranks have the same GPU.",
        "Start one process for each GPU, and call torch.cuda.set_device with LOCAL_RANK in the script.",
    ),
    "nccl-memory-setting": _error(
        "NCCL's way of allocating memory is known to fail in WSL. It is not the network.",
        "On {pc}, run `export NCCL_CUMEM_ENABLE=0 NCCL_CUMEM_HOST_ENABLE=0`. `wslddp setup` makes that last.",
    ),
    "shared-memory": _error(
        "/dev/shm is too small, or cannot be pinned. It is not the network.",
        "On {pc}, `df -h /dev/shm` shows its size. Enlarge it; in Docker, add --ipc=host. Or do with less: fewer "
        "workers in the DataLoader, and `export NCCL_SHM_DISABLE=1`.",
    ),
    "gpu-missing": _error(
        "It is not the network.",
        "On {pc}, check `nvidia-smi` and CUDA_VISIBLE_DEVICES, and install a torch built for CUDA. To train on CPUs, "
        "use gloo.",
        {
            "too-few": _local(
                "there are more ranks than GPUs",
                "On {pc}, start one process for each GPU, and choose it with LOCAL_RANK, not with RANK.",
            ),
            "no-start": _variant(
                "CUDA does not start",
                "So torch sees no GPU. It is not the network.",
                "On {pc}, check `nvidia-smi` and CUDA_VISIBLE_DEVICES, and update the NVIDIA driver. For WSL, do that "
                "in Windows, and then run `wsl.exe --shutdown`, which ends all that runs in WSL.",
            ),
        },
    ),
    "cuda-failed": _error(
        "That is this PC's GPU, its driver or a kernel. It is not the network.",
        "On {pc}, update the NVIDIA driver in Windows, and install a torch that supports this GPU. "
        "`CUDA_LAUNCH_BLOCKING=1` shows which call fails.",
        _GPU_FAULTS,
    ),
    "gpus-cannot-talk": _error(
        "The GPUs of one PC may be unable to reach each other directly.",
        "On {pc}, run `export NCCL_P2P_DISABLE=1 NCCL_IB_DISABLE=1`. `wslddp verify --local` tests those GPUs.",
    ),
    "disk-full": _error(
        "A disk is full. It is not the network.", "On {pc}, `df -h` shows which. In WSL, also look at C:."
    ),
    "checkpoint-damaged": _error(
        "That checkpoint is cut short or damaged, or is no checkpoint at all. It is not the network.",
        "On {pc}, replace it with another PC's copy, or move it away and go on from the checkpoint before. If it is "
        "a download, fetch it again; in a git clone, with `git lfs pull`.",
    ),
    "download-failed": _error(
        "That is this PC's way to the Internet, and not the way between the PCs.",
        "On {pc}, fetch the model or data once before the job, and check its proxy and DNS.",
    ),
    "ray-head-address": _error(
        "That is how an unset variable shows, or a slip in typing. No port is to blame.",
        "On {pc}, give Ray the head's LAN address and port, in --address or RAY_ADDRESS. `wslddp env --for ray` "
        "prints the command.",
        {
            "this-pc": _variant(
                "Ray looks on this very PC",
                "It looked on this very PC, and found no head there.",
                "If {pc} is the head, start Ray there first. Otherwise start it with the head's LAN address. "
                "`wslddp env --for ray` prints the command for each PC.",
            ),
            "inside": _variant(
                "the address is not the LAN's",
                "That looks like an address inside a PC's WSL or Docker, which no other PC can reach.",
                "",
            ),
        },
    ),
    "ray-node-address": _error(
        "The job and Ray take different addresses for one PC, as they do when Ray has chosen WSL's own.",
        "On every PC, start Ray as `wslddp env --for ray` says. Give the job that same address, as in VLLM_HOST_IP.",
    ),
    "torch-too-old": _error(
        "This NCCL is too old for WSL.",
        "On {pc}, run `TMPDIR=/var/tmp pip install --upgrade torch`.",
        {
            "nccl-feature": _local(
                "the job needs a newer NCCL",
                "On every PC, run `TMPDIR=/var/tmp pip install --upgrade torch`, which brings a newer NCCL. "
                "Or do without it.",
            )
        },
    ),
    "ray-ports-blocked": _error(
        "Ray's nodes must reach each other both ways, on more ports than torch needs.",
        "On every PC, run `wslddp setup --for ray`, and start Ray as `wslddp env --for ray` says.",
    ),
    "deepspeed-ssh": _error("", "Start DeepSpeed on each PC with no ssh, as `wslddp env --for deepspeed` says."),
    "ray-token": _error("", "Copy ~/.ray/auth_token from the head to every PC, and set the same RAY_AUTH_MODE."),
    "out-of-memory": _error(
        "The PC has too little RAM for the job. It is not the network.",
        "On {pc}, use less RAM, or raise `memory` in .wslconfig: WSL gets only a part of Windows' RAM.",
        {
            "gpu": _variant(
                "it is the GPU's memory",
                "The GPU is full. It is not the network.",
                "On {pc}, use a smaller batch or model. `nvidia-smi` shows what else is on the GPU.",
            ),
            "pinned": _variant(
                "it is pinned memory",
                "WSL lets a job pin only a little RAM, however much is free on the GPU. It is not the network.",
                "On {pc}, give the DataLoader `pin_memory=False`; the Trainer calls it dataloader_pin_memory. In "
                "DeepSpeed's settings for offloading, set pin_memory to false.",
            ),
        },
    ),
    "python-error": _error(
        "It is not the network.",
        "Mend the script or its command line on {pc}; its message shows where.",
        {
            "missing-file": _variant(
                "a file is missing",
                "It is not the network. Each PC has its own disk, so a file can be missing on one PC only.",
                "If another PC has it, bring it to {pc}: `wslddp run --share FOLDER` does so for checkpoints, and "
                "`--sync` for the project. If none has, check the path.",
            ),
            "missing-module": _local(
                "a module is missing",
                "If it is a package, install it on {pc}, in the environment that you train in. If it is a file of "
                "your project, bring it there, as `wslddp run --sync` does.",
            ),
            "missing-program": _local(
                "a program that the script starts is missing", "On {pc}, install that program, or put it on PATH."
            ),
            "rename": _variant(
                "a file cannot be renamed",
                "It is not the network. Another rank may have renamed that file first, or written it on another PC.",
                "Let only the rank that writes the file rename it, and check that both folders exist on {pc}.",
            ),
            "staging-folder": _variant(
                "the Trainer loses its tmp-checkpoint folder",
                "That is a bug of transformers 4.36 to 4.38, whose ranks race for the folder. It is not the network.",
                "On every PC, run `TMPDIR=/var/tmp pip install 'transformers>=4.39'`.",
            ),
        },
    ),
    "worker-crashed": _error(
        "The log does not show why.",
        "Give explain the whole log, or read the worker's last lines on {pc}. If it left none, run it with "
        "`PYTHONFAULTHANDLER=1`, and look at `dmesg`.",
        {
            "otherwise": _variant(
                "there is a likelier cause", "Something else ended it, and the log does not show what.", ""
            )
        },
    ),
    "job-stopped": _error(
        "The log shows no fault before that.",
        f"If the job hung, look at the other PC's log, and run {_VERIFY}.",
        {"waiting": _variant("it had not started yet", "It was still waiting for the other PCs.", f"Run {_VERIFY}.")},
    ),
    "unknown": _error(
        "wslddp does not know this failure, so it cannot say whether the network is to blame.",
        f"{_VERIFY} tests the network. With NCCL, run the job again with `NCCL_DEBUG=INFO`.",
    ),
    "echo": Kind("info", "The failure on {pc} follows from that: {seen}", ""),
    "healthy": Kind(
        "info",
        "The log shows no failure. {seen}",
        f"If the job hangs, run {_VERIFY}.",
        variants={
            "no-progress": Variant(
                "it has no training either",
                f"If the job hangs here, it is probably waiting for the other PCs. Run {_VERIFY}.",
                "The log shows no failure, and no sign of training either. {seen}",
            )
        },
    ),
}
