"""Exchange two PCs' keys under a code, with SPAKE2.

The lender sends its `Opening`, the borrower its `Answer`, and the lender a confirmation. Each confirmation is an HMAC
of both PCs' names and keys, under the secret that SPAKE2 gives. So a machine in between, whose own key the borrower
has seen, makes both fail. What is overheard says nothing of the code, and each guess costs one of its tries.
"""

import hmac
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Literal, TypeVar

import msgspec
from msgspec import Meta
from spake2 import SPAKE2_A, SPAKE2_B

from wslddp import __version__
from wslddp.pairs import Pair
from wslddp.peers.messages import Incompatible, Invalid, Message, Name, Release, Text, decode

USER = "pair"  # SSH's user name for the exchange
PROTOCOL = 1  # raised by a change to these messages that an older release cannot read
_FIXED_SECONDS = 0.5  # many times what SPAKE2 takes
_Names = Annotated[tuple[Name, ...], Meta(min_length=1, max_length=2)]
_Share = Annotated[bytes, Meta(min_length=33, max_length=33)]


class Identity(Message, frozen=True):
    """Who a PC is."""

    names: _Names
    key: Annotated[str, Meta(pattern=r"\Assh-ed25519 [A-Za-z0-9+/]{68}\Z")]


class WithRelease(Message, frozen=True, kw_only=True, omit_defaults=False):
    """What every release can read of a message. The defaults are for wslddp 0.4, which says neither."""

    protocol: int = 1
    version: Text = "0.4.0"


class Opening(WithRelease, frozen=True):
    """The lender's first message. Its key is the one that SSH has shown."""

    names: _Names
    share: _Share


class BorrowersAnswer(WithRelease, frozen=True):
    """The borrower's message."""

    borrower: Identity
    share: _Share
    confirmation: str


_Kind = TypeVar("_Kind", bound=WithRelease)


@dataclass(frozen=True)
class _Agreement:
    """What one side takes to be agreed."""

    secret: bytes
    lender: Identity
    borrower: Identity

    def derived(self, purpose: Literal["lender", "borrower", "greeting"]) -> bytes:
        return hmac.digest(self.secret, msgspec.json.encode([purpose, self.lender, self.borrower]), "sha256")

    def is_confirmed(self, speaker: Literal["lender", "borrower"], confirmation: str) -> bool:
        return hmac.compare_digest(self.derived(speaker).hex().encode(), confirmation.encode())

    def pair_with(self, other: Identity) -> Pair:
        return Pair(names=other.names, key=other.key, secret=self.derived("greeting"))


@contextmanager
def taking_a_fixed_time() -> Iterator[None]:
    """Hide how long a block takes, since spake2 is not constant-time.

    It blocks the event loop on purpose: an answer on another connection would show when the block has ended.
    """
    began = time.monotonic()
    try:
        yield
    finally:
        time.sleep(_FIXED_SECONDS - (time.monotonic() - began) % _FIXED_SECONDS)


def _read(text: str, kind: type[_Kind]) -> _Kind:
    """Read a message. Raises Incompatible for one of another protocol, and Invalid for what is none."""
    if (sender := decode(text.encode(), WithRelease)).protocol != PROTOCOL:
        raise Incompatible(Release(sender.protocol, sender.version, ()))
    return decode(text.encode(), kind)


def read_opening(text: str) -> Opening:
    return _read(text, Opening)


def _secret(spake: SPAKE2_A | SPAKE2_B, share: bytes) -> bytes:
    try:
        return bytes(spake.finish(share))
    except Exception:  # a share that is no point of the curve raises errors with no narrower base
        raise Invalid from None


class LendersSide:
    """One try, at the lender."""

    def __init__(self, own: Identity, digits: str) -> None:
        self._own, self._spake = own, SPAKE2_B(digits.encode())
        opening = Opening(own.names, self._spake.start(), protocol=PROTOCOL, version=__version__)
        self.opening = msgspec.json.encode(opening).decode()

    def finish(self, text: str) -> tuple[Pair, str]:
        """Give the borrower, and our confirmation. Raises Invalid unless it knows the code and has seen our key."""
        answer = _read(text, BorrowersAnswer)
        agreement = _Agreement(_secret(self._spake, answer.share), self._own, answer.borrower)
        if not agreement.is_confirmed("borrower", answer.confirmation):
            raise Invalid
        return agreement.pair_with(answer.borrower), agreement.derived("lender").hex()


class BorrowersSide:
    """One try, at the borrower."""

    def __init__(self, own: Identity, digits: str, opening: str, lenders_key: str) -> None:
        """Raises Invalid for an opening that is none."""
        spake, theirs = SPAKE2_A(digits.encode()), read_opening(opening)
        share = spake.start()
        self._agreement = _Agreement(_secret(spake, theirs.share), Identity(theirs.names, lenders_key), own)
        answer = BorrowersAnswer(
            own, share, self._agreement.derived("borrower").hex(), protocol=PROTOCOL, version=__version__
        )
        self.answer = msgspec.json.encode(answer).decode()

    def finish(self, confirmation: str) -> Pair:
        """Give the lender. Raises Invalid unless it knows the code."""
        if not self._agreement.is_confirmed("lender", confirmation):
            raise Invalid
        return self._agreement.pair_with(self._agreement.lender)
