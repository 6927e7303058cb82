"""Ray's token on this PC. Every PC of a cluster needs the same one."""

import hmac
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path


def token() -> bytes:
    """Read the token where Ray would. Empty if there is none."""
    with suppress(OSError):
        path = Path(os.environ.get("RAY_AUTH_TOKEN_PATH") or "~/.ray/auth_token").expanduser()
        return (os.fsencode(os.environ.get("RAY_AUTH_TOKEN", "")) or path.read_bytes()).strip()
    return b""


def token_proof(members: Iterable[str]) -> str:
    """Make a value that is equal on PCs with the same token, and of no use beyond this meeting."""
    return hmac.new(secret, " ".join(members).encode(), "sha256").hexdigest()[:16] if (secret := token()) else ""
