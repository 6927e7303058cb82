"""Native Linux. The PC has its own address and its own firewall, so only names and NCCL's interface need setting."""

from collections.abc import Iterator

from wslddp.findings import Finding, finding
from wslddp.network import Adapter
from wslddp.setup.journal import Target
from wslddp.setup.mode import Mode
from wslddp.setup.state import State


class Native(Mode):
    name = "linux"
    title = "Linux"

    def review(self, state: State, target: Target, lan: Adapter) -> Iterator[Finding]:
        if state.journal is None:
            effect = (
                "wslddp sets no firewall rule on Linux. While a job runs, its ports are open to every PC that "
                "your own firewall lets in, not only to the peers."
            )
            yield finding("side-effect", state.name, effect=effect)
