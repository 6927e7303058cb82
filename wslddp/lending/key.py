"""This PC's own SSH key."""

import asyncssh

from wslddp import pairs
from wslddp.findings import Problem
from wslddp.stored import write


def public(key: asyncssh.SSHKey) -> str:
    """Write a key's public half as OpenSSH does, with no comment."""
    return " ".join(key.export_public_key().decode().split()[:2])


def new() -> asyncssh.SSHKey:
    return asyncssh.generate_private_key("ssh-ed25519")


def stored() -> asyncssh.SSHKey | None:
    """Read the key. Raises Problem if its file is damaged."""
    path = pairs.own_key_file()
    try:
        return asyncssh.read_private_key(path) if path.exists() else None
    except asyncssh.KeyImportError as error:
        raise Problem("keys-unreadable", path=path, folder=path.parent, reason=error) from None


def store(key: asyncssh.SSHKey) -> None:
    with pairs.locked():
        write(pairs.own_key_file(), key.export_private_key(), private=True)
