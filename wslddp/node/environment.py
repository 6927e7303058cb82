"""The variables that a job needs on one PC."""

from collections.abc import Mapping

from wslddp.environment.activation import activated
from wslddp.host.interfaces import GLOO, NCCL

ATTEMPT = "WSLDDP_ATTEMPT"  # its number, from 1
# In WSL, NCCL's cuMem allocations are known to fail.
_IN_WSL = {"NCCL_CUMEM_ENABLE": "0", "NCCL_CUMEM_HOST_ENABLE": "0"}
# From torch 2.6, a restarted worker that comes late would read the last attempt's addresses from a shared store.
FOR_RESTARTS = {"TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1"}

# What `wslddp env` has exported under these names would contradict the options that we give torchrun.
_OVERRULED = ("PET_NNODES", "PET_NODE_RANK", "PET_MASTER_", "PET_RDZV_", "PET_STANDALONE", "PET_LOCAL_ADDR")


def for_python(python: str, present: Mapping[str, str]) -> dict[str, str]:
    """Give the environment for a job's Python, as if that were activated. Raises Problem."""
    return activated(python, {name: value for name, value in present.items() if not name.startswith(_OVERRULED)})


def for_backends(interface: str, wsl: bool, present: Mapping[str, str]) -> dict[str, str]:
    """Give the variables that point gloo and NCCL at an interface.

    The user's own choice for cuMem, in `present`, stays.
    """
    memory = {name: present.get(name, value) for name, value in _IN_WSL.items()} if wsl else {}
    return {GLOO: interface, NCCL: f"={interface}", **memory}
