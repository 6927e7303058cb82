"""What each launcher needs on one PC. To add one, write its recipe and name it in RECIPES."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from wslddp.host import container
from wslddp.inside.balancing import shares
from wslddp.inside.traffic import FOLDER, TrafficOption, python_path
from wslddp.launch.placement import Placement
from wslddp.ports import RAY_PORTS

HOSTFILE = "wslddp.hostfile"


@dataclass(frozen=True)
class Recipe:
    """What one launcher needs on one PC."""

    hint: str
    variables: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, list[str]] = field(default_factory=dict)  # lines, by file name
    commands: tuple[list[str], ...] = ()
    takes_script: bool = False  # the last command is followed by the user's script
    config: Mapping[str, object] | None = None  # printed in place of shell code
    options: tuple[str, ...] = ()  # for `docker run`; printed in place of shell code, with the variables among them


def _torchrun(here: Placement, processes: int) -> Recipe:
    """Give torchrun's settings.

    torchrun takes the default for each of its options from a variable that begins with PET_.
    """
    values = {
        "NNODES": len(here.pcs),
        "NODE_RANK": here.rank,
        "MASTER_ADDR": here.master,
        "MASTER_PORT": here.port,
        "NPROC_PER_NODE": processes,
    }
    hint = "Then: torchrun train.py. Keep these out of your profile, or single-PC jobs will wait for peers."
    return Recipe(hint, {f"PET_{name}": str(value) for name, value in values.items()})


def _accelerate(here: Placement, processes: int) -> Recipe:
    config = {
        "compute_environment": "LOCAL_MACHINE",
        "distributed_type": "MULTI_GPU",  # also on CPUs: with MULTI_CPU it starts copies that never connect
        "num_machines": len(here.pcs),
        "machine_rank": here.rank,
        "num_processes": len(here.pcs) * processes,
        "main_process_ip": here.master,
        "main_process_port": here.port,
        "rdzv_backend": "static",
        "same_network": True,
        "mixed_precision": "no",
        "use_cpu": False,
    }
    hint = 'Save this as FILE. Then: eval "$(wslddp env)"; accelerate launch --config_file FILE train.py'
    return Recipe(hint, config=config)


def _lightning(here: Placement, processes: int) -> Recipe:
    hint = f'Then: python train.py, with Trainer(num_nodes={len(here.pcs)}, devices={processes}, strategy="ddp").'
    return Recipe(hint, {"MASTER_ADDR": here.master, "MASTER_PORT": str(here.port), "NODE_RANK": str(here.rank)})


def _deepspeed(here: Placement, processes: int) -> Recipe:
    """Start DeepSpeed's own launcher, with no ssh.

    It overwrites CUDA_VISIBLE_DEVICES with this PC's slots in the hostfile, so the user's GPUs are named as slots. Of
    the other PCs' slots it uses only the count.
    """
    command = ["deepspeed", "--hostfile", HOSTFILE, "--no_ssh", "--node_rank", str(here.rank)]
    command += ["--master_addr", here.master, "--master_port", str(here.port)]
    slots, gpus = processes, here.gpus[:processes]
    if gpus != tuple(range(len(gpus))):
        slots, chosen = max(gpus) + 1, ",".join(map(str, gpus))
        command += ["--include", "@".join(f"{pc.address}:{chosen}" for pc in here.pcs)]
    hosts = {HOSTFILE: [f"{pc.address} slots={slots}" for pc in here.pcs]}
    return Recipe("Save this as FILE. Then: sh FILE train.py", files=hosts, commands=(command,), takes_script=True)


def _ray(here: Placement, processes: int) -> Recipe:
    head, *ports = RAY_PORTS
    services = (
        "node-manager object-manager runtime-env-agent dashboard-agent-grpc dashboard-agent-listen metrics-export"
    )
    command = [
        "ray",
        "start",
        *(["--address", f"{here.master}:{head}"] if here.rank else ["--head", "--port", str(head)]),
    ]
    command += ["--node-ip-address", here.address]
    for service in [*services.split(), "min-worker"]:
        command += [f"--{service}-port", str(ports.pop(0))]
    command += ["--max-worker-port", str(ports[-1])]
    token = () if here.rank else (["sh", "-c", "ray get-auth-token --generate >/dev/null"],)  # it prints the secret
    hint = f"Run this on {here.pcs[0].label}, the head, first. Every other PC needs a copy of its ~/.ray/auth_token."
    if here.wsl:
        hint += " Keep this terminal open: WSL stops a distro that has none, and Ray with it."
    return Recipe(hint, {"RAY_AUTH_MODE": "token"}, commands=(*token, command))


def _docker(here: Placement, processes: int) -> Recipe:
    """Give a container the PC's network, and torchrun's variables. With that network it also gets our /etc/hosts."""
    options = [*container.RUN_OPTIONS, *([container.GPU_OPTION] if here.gpus else [])]
    if os.path.isfile("/etc/nccl.conf"):  # Docker would make a folder of that name
        options.append(container.NCCL_CONF_OPTION)
    variables = dict(_torchrun(here, processes).variables)
    if here.gpus != tuple(range(len(here.gpus))):
        variables["CUDA_VISIBLE_DEVICES"] = ",".join(map(str, here.gpus))
    hint = "On every PC: docker run $(wslddp env --for docker) IMAGE torchrun train.py"
    return Recipe(hint, variables, options=tuple(options))


def with_options(recipe: Recipe, traffic: TrafficOption | None, balance: str) -> Recipe:
    """Add a traffic option and this PC's balancing, if any.

    A container gets our code for them as a mount, and has no use for this PC's PYTHONPATH.
    """
    if not (traffic or balance):
        return recipe
    mount = (f"--volume={FOLDER}:{FOLDER}:ro",) if recipe.options else ()
    present = {} if recipe.options else dict(os.environ)
    variables = traffic.variables(present) if traffic else python_path(present)
    variables |= {shares.VARIABLE: balance} if balance else {}
    return replace(recipe, variables={**recipe.variables, **variables}, options=(*recipe.options, *mount))


RECIPES: dict[str, Callable[[Placement, int], Recipe]] = {
    "torchrun": _torchrun,
    "accelerate": _accelerate,
    "lightning": _lightning,
    "deepspeed": _deepspeed,
    "ray": _ray,
    "docker": _docker,
}
