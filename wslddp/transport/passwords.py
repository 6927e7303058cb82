"""Passwords for remote PCs. They never reach a command line, a file, a log or a child's environment."""

import getpass
import os
import sys
import threading
from contextlib import suppress

from wslddp.findings import Problem

_VARIABLE = "WSLDDP_PASSWORD"


class Passwords:
    def __init__(self) -> None:
        self._given = os.environ.pop(_VARIABLE, None)
        self._known: dict[str, str] = {}
        self._asking = threading.Lock()

    def get(self, account: str, purpose: str) -> str:
        """`account` is USER@HOST."""
        with self._asking:
            if account not in self._known:
                stored = self._given if self._given is not None else self._from_keyring(account)
                self._known[account] = self._ask(account, purpose) if stored is None else stored
            return self._known[account]

    @staticmethod
    def _from_keyring(account: str) -> str | None:
        with suppress(Exception):  # it is optional, and each of its back ends fails in a way of its own
            import keyring

            stored: str | None = keyring.get_password("wslddp", account)
            return stored
        return None

    @staticmethod
    def _ask(account: str, purpose: str) -> str:
        if sys.stdin and sys.stdin.isatty():
            with suppress(EOFError):
                return getpass.getpass(f"{purpose} password for {account}: ")
        raise Problem("password-needed", account=account)
