"""What an environment consists of, as one PC tells another."""

import hashlib
import re
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

NAME = r"\A[a-z0-9][a-z0-9-]{0,127}\Z"
VERSION = r"\A([0-9]+!)?[0-9]+(\.[0-9]+)*((a|b|rc)[0-9]+)?(\.post[0-9]+)?(\.dev[0-9]+)?(\+[a-z0-9.]+)?\Z"
OF_PYTORCH = ("torch", "torchvision", "torchaudio")  # whose builds have to match
_BACKEND = r"cpu|xpu|cu[0-9]+|rocm[0-9.]+"


def digest_of(*parts: object) -> str:
    return hashlib.sha256(msgspec.msgpack.encode(parts)).hexdigest()[:16]


class Package(msgspec.Struct, frozen=True):
    """One package, and where another PC gets it."""

    name: Annotated[str, Meta(pattern=NAME)]
    version: Annotated[str, Meta(pattern=VERSION)]
    source: Literal[
        "index",
        "conda",  # an index too, which may not have it. That also goes for the system's own packages.
        "seat",  # as a wheel that is packed from its installed files
        "editable",  # from a folder in the project
    ] = "index"
    content: str = ""  # from the seat: a digest of its files, which may change while its version stays
    folder: bytes = b""  # of an editable one, from the project

    def __str__(self) -> str:
        return f"{self.name} {self.version}"

    @property
    def pin(self) -> str:
        """The requirement for this very build. With ==, torch 2.9.0 would also admit 2.9.0+cpu."""
        return f"{self.name}{'===' if self.name in OF_PYTORCH else '=='}{self.version}"

    @property
    def backend(self) -> str:
        """The name of the index of PyTorch's that its version points to, such as cu128; empty if there is none."""
        tag = self.version.partition("+")[2]
        return tag if self.name.startswith("torch") and re.fullmatch(_BACKEND, tag) else ""


class EnvironmentRecipe(msgspec.Struct, frozen=True):
    """An environment to make."""

    python: Annotated[str, Meta(pattern=r"\A3\.[0-9]{1,2}t?\Z")]
    packages: tuple[Package, ...]
    contents: str  # a digest of the seat's environment, from whichever folder that is read
    origin: str  # a digest of the seat's name and the environment's path

    def key(self, project: bytes) -> str:
        """Name the environment on a PC that has the project in this folder, to which editable packages lead."""
        has_editables = any(each.source == "editable" for each in self.packages)
        return digest_of(self.python, self.packages, project if has_editables else b"")
