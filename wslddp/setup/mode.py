"""A networking mode: all that setup has to do differently for one way of connecting Linux to the LAN.

The methods here say what holds where a mode has nothing of its own to add. The modes themselves are in `modes`.
"""

from collections.abc import Iterable

from wslddp.findings import Finding
from wslddp.linux import OWN_INTERFACE
from wslddp.linux.actions import RunHook
from wslddp.network import Adapter
from wslddp.ports import expand, spans
from wslddp.settings import Settings
from wslddp.setup.change import Change
from wslddp.setup.journal import Target
from wslddp.setup.state import State
from wslddp.windows.facts import Forward, Rule, WindowsFacts


class Mode:
    """One way of connecting Linux to the LAN."""

    name: str  # as it stands in the journal, the JSON and .wslconfig
    title: str  # as it stands on the screen
    programs: tuple[str, ...] = ("ip", "awk", "cmp", "flock")  # that the boot hook needs
    behind_nat = False  # the distro does not have the PC's address, and its idle connections are forgotten

    def is_live(self, state: State) -> bool:
        """Say whether the PC runs in this mode now."""
        return state.live_mode == self.name

    # Ports

    def choose_block(self, state: State, settings: Settings) -> str:
        """Choose the block that the kernel has to take ports from; '' leaves the kernel alone."""
        return ""

    def unusable_ports(self, windows: WindowsFacts) -> dict[int, str]:
        """Give the ports that this mode can never use, each with the reason."""
        return {}

    def is_hindered_by(self, forward: Forward) -> bool:
        """Say whether someone else's forward keeps us from using its port."""
        return True

    def job_ports(self, state: State, target: Target) -> frozenset[int]:
        """Give the ports that a job can listen on in this boot."""
        kernel_ports = target.range or (state.linux.port_range if self.is_live(state) else "")
        return expand([kernel_ports]) | target.fixed_ports

    def open_ports(self, state: State, target: Target) -> tuple[str, ...]:
        """Give the ports that the firewall has to admit."""
        return spans(self.job_ports(state, target))

    # Windows

    def firewall_rule(self, state: State, target: Target, lan: Adapter) -> Rule:
        """Give the one rule that admits the peers."""
        return Rule("host", self.open_ports(state, target), target.admitted)

    def firewalls_in_force(self, windows: WindowsFacts) -> tuple[str, ...]:
        """Give the kinds of firewall rule that apply to a job's ports."""
        return ("host",)

    def forwarding_changes(self, state: State, windows: WindowsFacts, target: Target, lan: Adapter) -> Iterable[Change]:
        """List the changes to Windows' forwards, and to the task that maintains them."""
        return ()

    # Linux

    def boot_settings(self, state: State, target: Target) -> list[tuple[str, str]]:
        """Give this mode's own lines for boot.conf."""
        return []

    def kernel_changes(self, state: State, target: Target, lan: Adapter) -> Iterable[Change]:
        """List what the boot hook has to change in the running kernel."""
        if state.linux.own_address is not None:
            summary = f"Remove {OWN_INTERFACE}, our nft table and the pinned port range"
            yield Change("address", summary, RunHook(("apply", lan.address)), "drift")

    def advertised_interface(self, state: State, lan: Adapter) -> str:
        """Name the interface whose address a job has to advertise."""
        names = (adapter.name for adapter in state.linux.adapters if adapter.address == lan.address)
        return next(names, "the LAN interface")

    def require_address(self, state: State, lan: Adapter) -> None:
        """Check that Linux, which runs in this mode, has the address that the mode needs. Raises Problem if not."""

    # What the user has to know

    def review(self, state: State, target: Target, lan: Adapter) -> Iterable[Finding]:
        """List this mode's side effects, and what on the PC works against it."""
        return ()
