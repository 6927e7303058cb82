"""Python runs this at its start, since its folder is on PYTHONPATH. It loads wslddp's code, and then steps aside."""

import contextlib
import importlib
import importlib.util
import os
import sys

_HERE = os.path.dirname(os.path.abspath(__file__))
_PACKAGE = "wslddp_inside"


def _run_the_users_own() -> None:
    """Import the sitecustomize that this one has hidden, if there is one."""
    ours = sys.modules.pop(__name__)
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _HERE]
    try:
        if importlib.util.find_spec(__name__):
            importlib.import_module(__name__)
    finally:
        sys.modules.setdefault(__name__, ours)


def _load_our_package() -> None:
    spec = importlib.util.spec_from_file_location(_PACKAGE, os.path.join(os.path.dirname(_HERE), "__init__.py"))
    assert spec
    if sys.version_info < (3, 9):  # noqa: UP036 (this runs in whichever Python the user has)
        raise ImportError(f"that needs Python 3.9, and this is {sys.version.split()[0]}.")
    sys.modules[_PACKAGE] = importlib.util.module_from_spec(spec)
    importlib.import_module(f"{_PACKAGE}.loading").start()


class _NoTorch:
    """Stops a script at its import of torch. Were it to go on without the option, the other PCs would hang."""

    def __init__(self, error: Exception) -> None:
        self._error = error

    def find_spec(self, name: str, *_: object) -> None:
        if name == "torch":
            sys.exit(f"wslddp: {sys.executable} cannot load wslddp's code: {self._error}")


try:
    if any(map(os.environ.get, ("WSLDDP_REMEDY", "WSLDDP_BALANCE", "WSLDDP_TIMED_STEPS"))):
        try:
            _load_our_package()
        except Exception as error:
            sys.meta_path.insert(0, _NoTorch(error))
    elif os.environ.get("WSLDDP_STEPS"):
        with contextlib.suppress(Exception):  # the user has not asked for anything in this Python
            _load_our_package()
finally:
    _run_the_users_own()
