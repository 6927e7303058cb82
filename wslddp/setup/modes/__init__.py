"""The networking modes that setup knows."""

from wslddp.setup.mode import Mode
from wslddp.setup.modes.mirrored import Mirrored
from wslddp.setup.modes.nat import Nat
from wslddp.setup.modes.native import Native

NAT, MIRRORED, NATIVE = Nat(), Mirrored(), Native()


def named(name: str) -> Mode:
    """Give the mode of this name. WSL's other modes, such as bridged, connect Linux much as a native PC does."""
    return next((mode for mode in (NAT, MIRRORED) if mode.name == name), NATIVE)
