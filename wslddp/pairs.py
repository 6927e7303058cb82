"""The PCs that this one is paired with, and its own key. All of it is in one folder that only its owner can read.

Pairing is one-way. A borrower may run anything on a lender.
"""

import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

import msgspec
from msgspec.structs import replace

from wslddp import stored
from wslddp.findings import Problem
from wslddp.names import short_name
from wslddp.network import is_address
from wslddp.settings import PAIRED, Remote
from wslddp.state_folder import state_folder

FORMAT = 1
_LARGEST = 1 << 16  # bytes


class Pair(msgspec.Struct, frozen=True, kw_only=True):
    """Another PC. It is known by its key, and its address is only where it was last found."""

    names: tuple[str, ...]  # its host name, and then Windows' name for it if that differs
    key: str  # public, as OpenSSH writes it
    secret: bytes  # which only the two have, for the greeting of verify and run
    address: str = ""
    own_address: str = ""  # that we had when it last let us in
    answers_to_its_name: bool = True  # on the network, when it was paired

    def __post_init__(self) -> None:
        if not self.names:
            raise ValueError("a PC has no name")

    @property
    def name(self) -> str:
        return self.names[0]

    def is_called(self, text: str) -> bool:
        """Say whether a name or an address means this PC."""
        return text == self.address if is_address(text) else short_name(text) in map(short_name, self.names)


class Pairs(msgspec.Struct, frozen=True):
    """The content of pairs.json."""

    format: int = FORMAT
    lenders: tuple[Pair, ...] = ()
    borrowers: tuple[Pair, ...] = ()

    def lender(self, name: str) -> Pair | None:
        return next((each for each in self.lenders if each.is_called(name)), None)

    def borrower_with(self, key: str) -> Pair | None:
        return next((each for each in self.borrowers if each.key == key), None)

    def with_lender(self, new: Pair) -> "Pairs":
        return replace(self, lenders=_with(self.lenders, new))

    def with_borrower(self, new: Pair) -> "Pairs":
        return replace(self, borrowers=_with(self.borrowers, new))

    def with_borrower_at(self, key: str, address: str) -> "Pairs":
        moved = (replace(each, address=address) if each.key == key else each for each in self.borrowers)
        return replace(self, borrowers=tuple(moved))

    def without(self, *gone: Pair) -> "Pairs":
        """Drop these pairings. Each is known by its secret, since an address may have changed meanwhile."""
        secrets = {each.secret for each in gone}
        lenders, borrowers = (
            [each for each in side if each.secret not in secrets] for side in (self.lenders, self.borrowers)
        )
        return replace(self, lenders=tuple(lenders), borrowers=tuple(borrowers))

    def beside(self, remotes: Sequence[Remote]) -> tuple[Remote, ...]:
        """Give these remotes and the lenders. A PC that is both is reached as a lender, which needs no password."""
        others = (remote for remote in remotes if not self.lender(remote.host))
        return (*others, *(Remote(PAIRED, "", each.name) for each in self.lenders))


def namesakes(pcs: Sequence[Pair], names: Sequence[str], key: str) -> list[Pair]:
    """List those that a PC would replace: they have one of its names, and another key."""
    return [each for each in pcs if each.key != key and any(map(each.is_called, names))]


def _with(pcs: Sequence[Pair], new: Pair) -> tuple[Pair, ...]:
    """Add a PC, in place of one with the same name or key."""
    others = (each for each in pcs if each.key != new.key and each not in namesakes(pcs, new.names, new.key))
    return tuple(sorted((*others, new), key=lambda each: each.name))


def folder() -> Path:
    return state_folder("keys")


def own_key_file() -> Path:
    return folder() / "key"


def known_hosts_file() -> Path:
    """The lenders' keys again, in the form that ssh reads."""
    return folder() / "known_hosts"


def load() -> Pairs:
    """Read the pairs. Raises Problem if their file cannot be used."""
    path = folder() / "pairs.json"
    if not os.path.exists(path):
        return Pairs()
    try:
        with path.open("rb") as file:
            return stored.decode(file.read(_LARGEST), Pairs, FORMAT, path)
    except (OSError, ValueError) as error:
        raise Problem("keys-unreadable", path=path, folder=folder(), reason=getattr(error, "strerror", error)) from None


def locked() -> AbstractContextManager[None]:
    """Make the folder, and keep other processes from changing it during a block."""
    folder().mkdir(0o700, parents=True, exist_ok=True)
    return stored.locked(folder())


def change(how: Callable[[Pairs], Pairs]) -> None:
    with locked():
        pairs = how(load())
        known_hosts = "".join(f"{each.name} {each.key}\n" for each in pairs.lenders)
        stored.write(known_hosts_file(), known_hosts.encode(), private=True)
        stored.write(folder() / "pairs.json", stored.as_json(pairs), private=True)
