"""What Ray needs beyond torch: its own ports, and one token on every PC."""

import hmac
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from wslddp.findings import Finding
from wslddp.ports import RAY_PORTS
from wslddp.verify.situation import Situation

SAMPLES = (*RAY_PORTS[:7], *RAY_PORTS[7::23])  # each service's port, and some of the workers'


def token() -> bytes:
    with suppress(OSError):
        path = Path(os.environ.get("RAY_AUTH_TOKEN_PATH") or "~/.ray/auth_token").expanduser()
        return (os.fsencode(os.environ.get("RAY_AUTH_TOKEN", "")) or path.read_bytes()).strip()
    return b""


def token_proof(members: Iterable[str]) -> str:
    """Equal on PCs that have the same token, and of no use beyond this meeting."""
    return hmac.new(secret, " ".join(members).encode(), "sha256").hexdigest()[:16] if (secret := token()) else ""


def judge_token(here: Situation, own_proof: str) -> Iterator[Finding]:
    """The head is the PC with the first address. Until it has a token, there is none to compare."""
    head = min(here.others, key=lambda other: other.address, default=None)
    if head and here.lan and head.address < here.lan.address and head.profile.ray_token not in ("", own_proof):
        yield here.finding("ray-token", head=head.name)
