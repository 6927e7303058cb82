"""What a seat and an agent say for --install: PlanInstall, the wheels' content, BeginInstall, and AwaitInstall."""

from typing import Annotated

import msgspec

from wslddp.environment.indexes import Indexes
from wslddp.environment.kept import MadeEnvironment
from wslddp.environment.lock import LockedPackage
from wslddp.environment.recipe import EnvironmentRecipe
from wslddp.files.info import FileInfo

_WheelName = Annotated[str, msgspec.Meta(pattern=r"\A\w[\w.+!-]*\.whl\Z")]


class PlanInstall(msgspec.Struct, tag=True):
    """Asks what a PC lacks of an environment. The answer waits until no other install runs there."""

    recipe: EnvironmentRecipe


class InstallPlanned(msgspec.Struct, tag=True):
    """The answer to PlanInstall."""

    made: MadeEnvironment | None  # if another job has made it meanwhile
    cached: list[str]  # the pins that it has from earlier installs
    free_bytes: int


class BeginInstall(msgspec.Struct, tag=True):
    """Asks that uv be started. None of this is stored but `locked`, which has no password."""

    wheels: dict[_WheelName, FileInfo]  # whose content has arrived
    locked: list[LockedPackage]
    indexes: Indexes  # the seat's
    variables: bytes  # those of --env, as JSON


class AwaitInstall(msgspec.Struct, tag=True):
    """Asks how far the install is, after a moment."""


class InstallProgress(msgspec.Struct, tag=True):
    """The answer to BeginInstall and AwaitInstall."""

    written: int = 0  # bytes, by the room that is left on the disk
    last_line: str = ""  # of uv's
    made: MadeEnvironment | None = None
    failed_at: str = ""  # a package, or Python itself
    reason: str = ""
    lacks_a_wheel: bool = False


InstallRequest = PlanInstall | BeginInstall | AwaitInstall
InstallAnswer = InstallPlanned | InstallProgress
