"""What a container means for a job in it."""

from wslddp.findings import Finding, finding
from wslddp.linux.container import GPU_OPTION, NCCL_CONF_OPTION, RUN_OPTIONS, Container


def judge(container: Container, pc: str, *, wsl: bool, gpu: bool) -> Finding:
    if container.desktop:
        return finding("docker-desktop", pc)
    if not container.own_network:
        return finding("in-container", pc)
    options = [*RUN_OPTIONS, *[GPU_OPTION] * gpu, *[NCCL_CONF_OPTION] * (wsl and gpu)]
    return finding("container-network", pc, options=" ".join(options))
