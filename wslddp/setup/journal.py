"""What setup stores. Released formats must keep opening, and a file that needs a new key gets a new format."""

from collections.abc import Callable
from typing import TypeVar

import msgspec

from wslddp import limits, stored
from wslddp.findings import Problem
from wslddp.network import Adapter
from wslddp.settings import Peer, Settings
from wslddp.windows.facts import Forward, PowerShellData, Rule, WindowsService

FORMAT = 1
_MOST_VERSIONS = 15  # of a file that we have written, which keeps a journal within its limit


class Edit(PowerShellData, frozen=True):
    """One of the user's files: what it was (None for no file), and the last versions that we have set out to write."""

    original: bytes | None
    written: tuple[bytes, ...] = ()


def reverted(current: bytes | None, edit: Edit | None, unpick: Callable[[bytes], bytes]) -> bytes | None:
    """Give the file without our edit: the saved original or, if someone has edited it since, what `unpick` leaves."""
    if current is None or (edit and current == edit.original):
        return current
    return edit.original if edit and current in edit.written else unpick(current)


def recorded(current: bytes | None, new: bytes, edit: Edit | None, unpick: Callable[[bytes], bytes]) -> Edit:
    """Make the record to store before `new` replaces `current`."""
    original = reverted(current, edit, unpick)
    earlier = edit.written if edit and edit.original == original else ()
    return Edit(original, tuple(dict.fromkeys([*earlier[-_MOST_VERSIONS:], new])))


class Network(PowerShellData, frozen=True):
    """The network that was set up. On any other, nothing is opened."""

    name: str
    subnet: str
    interface: str

    def holds(self, adapter: Adapter) -> bool:
        return not adapter.wsl and adapter.network == self.name and str(adapter.subnet) == self.subnet

    def __str__(self) -> str:
        return f"'{self.name}', {self.subnet}" if self.name else self.subnet


class Target(PowerShellData, frozen=True):
    """The wanted state, with every choice made."""

    mode: str  # nat, mirrored or linux
    settings: Settings
    network: Network
    peers: tuple[Peer, ...]  # each with its address
    ports: tuple[int, ...]  # for rendezvous
    range: str = ""  # the pinned block, in NAT mode
    order: tuple[Peer, ...] = ()  # this PC and its peers, by rank

    @property
    def format(self) -> int:
        """The oldest format of a journal that can hold this target."""
        return 2 if self.order else self.settings.format

    @property
    def fixed_ports(self) -> frozenset[int]:
        """The ports that a job or a service chooses itself, and not the kernel."""
        return frozenset([*self.ports, *self.settings.launcher_ports, *self.settings.service_ports])

    @property
    def claimed_ports(self) -> tuple[int, ...]:
        """The ports on which we take a forward of the user's over."""
        return (*self.ports, *self.settings.service_ports)

    @property
    def admitted(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(peer.address for peer in self.peers)) or (self.network.subnet,)


class LinuxJournal(PowerShellData, frozen=True):
    """In /var/lib/wslddp: the target, and the originals of the Linux files that we have edited."""

    format: int  # that of the target
    target: Target
    wsl_conf: Edit | None = None
    settings: dict[str, Edit] = msgspec.field(default_factory=dict)  # by path, since each account has its own
    made_folders: tuple[str, ...] = ()


class Restart(PowerShellData, frozen=True):
    """A mode that WSL was asked for, and the boot that was running then. A later boot shows WSL's answer."""

    mode: str
    boot_id: str


class UserJournal(PowerShellData, frozen=True):
    """On Windows, in the owner's profile."""

    format: int = FORMAT
    wslconfig: Edit | None = None
    asked: Restart | None = None
    mirrored_failed: bool = False


class ForwardSet(PowerShellData, frozen=True):
    """Forwards of these ports, from one of Windows' addresses to WSL's."""

    address: str
    guest: str
    ports: tuple[str, ...]


class AdminJournal(PowerShellData, frozen=True):
    """In Program Files. The PowerShell module writes it."""

    format: int = FORMAT
    forwards: tuple[ForwardSet, ...] = ()
    taken_over: tuple[Forward, ...] = ()
    rules: tuple[Rule, ...] = ()
    ip_helper: WindowsService | None = None  # as it was before we started it. Only a file that has this is of format 2.


class Config(PowerShellData, frozen=True):
    """In Program Files: what the scheduled task works from, and whose set-up this is."""

    format: int
    mode: str
    distro: str
    address_file: str
    network: Network
    open: tuple[str, ...]
    peers: tuple[str, ...]
    ports: tuple[int, ...]


StoredFile = TypeVar("StoredFile", LinuxJournal, UserJournal, AdminJournal, Config)
NEWEST_FORMAT = {LinuxJournal: 2, UserJournal: FORMAT, AdminJournal: 2, Config: FORMAT}


def load(data: bytes | None, kind: type[StoredFile], path: str) -> StoredFile | None:
    """Parse a stored file. Gives None for one that is missing or damaged, and refuses a newer format."""
    try:
        limits.require_size(data or b"", limits.LARGEST_JOURNAL)
        limits.unclosed_bracket((data or b"").decode(errors="replace"))
    except ValueError as error:
        raise Problem("journal-invalid", path=path, reason=error) from None
    try:
        return stored.decode(data or b"", kind, NEWEST_FORMAT[kind], path)
    except ValueError:
        return None


def dump(content: StoredFile) -> bytes:
    return stored.as_json(content)
