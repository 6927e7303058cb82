"""Paired PCs prove to each other that their greetings are their own, with the secret from their pairing.

A proof is an HMAC of both greetings. Each of those has a new challenge, so a proof is good for one connection.
"""

import hmac
from collections.abc import Sequence
from typing import Literal

import msgspec
from msgspec.structs import replace

from wslddp.pairs import Pair
from wslddp.peers.messages import Greeting

LENGTH = 32  # hexadecimal digits


def proof(pair: Pair, speaker: Literal["caller", "listener"], listener: Greeting, caller: Greeting) -> str:
    said = msgspec.json.encode([speaker, listener, replace(caller, proofs=())])
    return hmac.new(pair.secret, said, "sha256").hexdigest()[:LENGTH]


class Proofs:
    """Makes and checks the proofs of one PC."""

    def __init__(self, pairs: Sequence[Pair] = ()) -> None:
        self._pairs = pairs

    def pairs_called(self, *names: str) -> list[Pair]:
        """List the pairings with a PC. There are two if each may use the other."""
        return [each for each in self._pairs if any(map(each.is_called, filter(None, names)))]

    def answer(self, listener: Greeting, own: Greeting) -> Greeting:
        """Give the greeting with which we answer a listener's."""
        pairs = self.pairs_called(*listener.names)[:2]
        return replace(own, proofs=tuple(proof(each, "caller", listener, own) for each in pairs))

    def proven_by(
        self, given: Sequence[str], speaker: Literal["caller", "listener"], listener: Greeting, caller: Greeting
    ) -> Pair | None:
        """Find the pairing that one of the `given` proofs was made with."""
        for pair in self.pairs_called(*(caller if speaker == "caller" else listener).names):
            expected = proof(pair, speaker, listener, caller).encode()
            if any(hmac.compare_digest(expected, each.encode()) for each in given):
                return pair
        return None

    def suffices(self, proven: Pair | None, *names: str, address: str = "") -> bool:
        """Say whether a PC may go by these names: none is a paired PC's, unless it has proven to be that one.

        At the last `address` of a paired PC, it has to be one that is paired. Two may have swapped their addresses.
        """
        if not proven and self.pairs_called(address):
            return False
        return all(proven and each.key == proven.key for each in self.pairs_called(*names))
