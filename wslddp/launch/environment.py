"""The variables that gloo and NCCL need on one PC."""

from collections.abc import Mapping

from wslddp.host.interfaces import GLOO, NCCL

# In WSL, NCCL's cuMem allocations are known to fail.
_IN_WSL = {"NCCL_CUMEM_ENABLE": "0", "NCCL_CUMEM_HOST_ENABLE": "0"}
# From torch 2.6, a restarted worker that comes late would read the last attempt's addresses from a shared store.
FOR_RESTARTS = {"TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1"}


def for_backends(interface: str, wsl: bool, present: Mapping[str, str]) -> dict[str, str]:
    """Give the variables that point gloo and NCCL at an interface.

    The user's own choice for cuMem, in `present`, stays.
    """
    memory = {name: present.get(name, value) for name, value in _IN_WSL.items()} if wsl else {}
    return {GLOO: interface, NCCL: f"={interface}", **memory}
