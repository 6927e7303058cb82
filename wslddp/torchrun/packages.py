"""Finds the versions of the packages behind some imported names. It needs nothing of wslddp's.

As a script it takes the user's script's folder and the names as arguments, and prints JSON. It imports none of them.
"""

from __future__ import annotations

import contextlib
import importlib.util
import json
import sys
from importlib import metadata


def versions(names: list[str]) -> dict[str, str]:
    """Give the version of each installed distribution that provides one of the names."""
    found, others = {}, []
    for name in names:
        with contextlib.suppress(ImportError, ValueError):
            if importlib.util.find_spec(name):
                others.append(name)
                found[name] = metadata.version(name)
                others.pop()
    # Such as yaml, which is PyYAML. This reads every distribution's list of files, so it is left for last.
    providers = metadata.packages_distributions() if others and hasattr(metadata, "packages_distributions") else {}
    found.update({each: metadata.version(each) for name in others for each in providers.get(name, [])[:1]})
    return found


def absent(names: list[str]) -> list[str]:
    """List the names that an import would certainly not find."""
    found = []
    for name in names:
        with contextlib.suppress(ImportError, ValueError):
            if name not in sys.modules and importlib.util.find_spec(name) is None:
                found.append(name)
    return found


if __name__ == "__main__":
    del sys.path[0]
    report: dict[str, object] = {"versions": versions(sys.argv[2:])}
    sys.path.insert(0, sys.argv[1])
    print("wslddp", json.dumps({**report, "absent": absent(sys.argv[2:])}))
