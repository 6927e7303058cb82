"""Keep a lender's credentials out of the environment of a borrower's work. They are known by their names and forms."""

import os
import re
from collections.abc import Mapping

from wslddp.state_folder import borrower

_ANYWHERE_IN_A_NAME = r"PASSWORD|PASSWD|PASSPHRASE|SECRET|CREDENTIAL|WEBHOOK|CONNECTION_STRING"
_ENDING_A_WORD = r"(TOKEN|KEY|AUTH|AUTHORIZATION|COOKIE|ASKPASS)[0-9]*(_|$)"  # but not TOKENIZERS or MAX_TOKENS
_A_WHOLE_WORD = r"(^|_)(PASS|PAT|JWT|DSN|CREDS)(_|$)|_PWD$"
_NAME = re.compile(f"{_ANYWHERE_IN_A_NAME}|{_ENDING_A_WORD}|{_A_WHOLE_WORD}", re.IGNORECASE)
_URL_WITH_A_LOGIN = re.compile(r"://[^/@\s]+@")


def _is_one(name: str, value: str) -> bool:
    return bool(_NAME.search(name) or _URL_WITH_A_LOGIN.search(value))


def left_out_of(environment: Mapping[str, str]) -> dict[str, str]:
    """Give an environment without its credentials."""
    return {name: value for name, value in environment.items() if not _is_one(name, value)}


def for_this_work() -> dict[str, str]:
    """Give our environment, without its credentials if we work for a borrower. The profile may have set some again."""
    return left_out_of(os.environ) if borrower() else dict(os.environ)
