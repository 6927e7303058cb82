"""What a container means for a job in it."""

from collections.abc import Iterator

from wslddp.findings import Finding, finding
from wslddp.host.container import GPU_OPTION, NCCL_CONF_OPTION, RUN_OPTIONS
from wslddp.survey.measurements import Measurements


def is_cut_off(here: Measurements) -> bool:
    """Say whether this is a container that the peers cannot call. Containers on one bridge do reach each other."""
    uncalled = not here.others or any(other.inbound.failures or not other.inbound.address for other in here.others)
    return bool(here.container and here.container.own_network and uncalled)


def judge(here: Measurements) -> Iterator[Finding]:
    if here.container is None:
        return
    if here.container.desktop:
        yield finding("docker-desktop", here.label)
    elif here.container.own_network:
        options = list(RUN_OPTIONS)
        if here.gpu:
            options += [GPU_OPTION, NCCL_CONF_OPTION] if here.state.linux.wsl else [GPU_OPTION]
        yield finding("container-network", here.label, options=" ".join(options))
    else:
        yield finding("in-container", here.label)
