"""Where Hugging Face's libraries keep a model or a data set."""

import glob
import os
import re
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from typing import Literal

Cache = Literal["hub", "datasets"]  # the files as they were downloaded; the tables that `datasets` has made of them
_ASK = "from huggingface_hub import constants; print('wslddp', constants.HF_HUB_CACHE, end='')"


def _expanded(path: str, env: Mapping[str, str]) -> str:
    return os.path.expanduser(re.sub(r"\$\{?(\w+)\}?", lambda match: env.get(match[1], match[0]), path))


def home(env: Mapping[str, str]) -> str:
    return _expanded(env.get("HF_HOME") or f"{env.get('XDG_CACHE_HOME') or '~/.cache'}/huggingface", env)


def token_files(env: Mapping[str, str]) -> set[bytes]:
    """Give the real paths of the files that hold the user's tokens."""
    token = _expanded(env.get("HF_TOKEN_PATH") or f"{home(env)}/token", env)
    return {os.path.realpath(os.fsencode(path)) for path in (token, f"{os.path.dirname(token)}/stored_tokens")}


def cache_folder(cache: Cache, env: Mapping[str, str], python: str = "") -> str:
    """Find a cache for a job that has these variables. If its Python has huggingface_hub, that is asked."""
    if cache == "datasets":
        return _expanded(env.get("HF_DATASETS_CACHE") or f"{home(env)}/datasets", env)
    if python:
        with suppress(OSError, subprocess.SubprocessError):
            said = subprocess.check_output(
                [python, "-c", _ASK], stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL, timeout=60, env=env, cwd="/"
            )
            return os.fsdecode(said.partition(b"wslddp ")[2])
    return _expanded(env.get("HF_HUB_CACHE") or env.get("HUGGINGFACE_HUB_CACHE") or f"{home(env)}/hub", env)


def _without_case(name: str) -> str:
    """Give what is left of a name whether or not `datasets` has changed its CamelCase into snake_case."""
    return re.sub("_", "", name).lower()


def folders_of(repository: str, env: Mapping[str, str], python: str = "") -> list[tuple[Cache, str]]:
    """List the folders that this PC has for a model or a data set."""
    hub, name = cache_folder("hub", env, python), repository.replace("/", "--")
    downloads = [os.path.join(hub, f"{kind}--{name}") for kind in ("models", "datasets")]
    found: list[tuple[Cache, str]] = [("hub", each) for each in downloads if _has_a_revision(each)]
    tables = glob.glob(os.path.join(glob.escape(cache_folder("datasets", env)), "*"))
    wanted = _without_case(repository.replace("/", ""))
    return found + [("datasets", each) for each in tables if _without_case(os.path.basename(each)) == wanted]


def _has_a_revision(folder: str) -> bool:
    return bool(glob.glob(os.path.join(glob.escape(folder), "snapshots/*/*")))


def staying_offline(variables: Mapping[str, str]) -> dict[str, str]:
    """Give the variable for a PC that has been brought its models, unless --env decides or gives it a token.

    Online, transformers asks the Hub about a model that it has, and fails when a gated one is refused.
    """
    return {} if {"HF_HUB_OFFLINE", "HF_TOKEN"} & variables.keys() else {"HF_HUB_OFFLINE": "1"}


def is_transient(path: bytes) -> bool:
    """Say whether a file in a cache only belongs to a download that is under way."""
    return path.endswith((b".incomplete", b".lock")) and not path.startswith(b"snapshots/")
