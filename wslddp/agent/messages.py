"""What a seat asks of `wslddp agent` on a PC, and what that answers.

Requests are frames of MessagePack on its standard input. Each answer is a line of text after a mark, so that it
crosses a Windows shell whole, and stands out from what a login script prints.
"""

from typing import Annotated

import msgspec

from wslddp.agent.commands import Attend, CommandOutput, Execute
from wslddp.agent.parts import Follow, News, Start, StartVerify
from wslddp.environment.kept import MadeEnvironment
from wslddp.environment.messages import InstallAnswer, InstallRequest
from wslddp.files.data.messages import CacheFound, DataAnswer, DataRequest, FindCache
from wslddp.files.leftovers import Discard, Inventory
from wslddp.files.messages import Expect, Give, Given, Lacking, Take, Taken
from wslddp.files.project.messages import Applied, Apply, Claim, Compare, Differences
from wslddp.files.saves import messages as share
from wslddp.host.gauges import Gauges
from wslddp.jobs.reservation import Occupant, Token


class Listening(msgspec.Struct, tag=True):
    """What an agent says first. Input that is sent before this may go to the user's login profile."""

    version: str


class Hello(msgspec.Struct, tag=True):
    """The first request. Paths may start with ~, and a Python's counts from the project's folder."""

    folders: list[bytes]
    pythons: list[bytes]
    conda_name: str = ""
    project_names: list[str] = []  # by which a folder is known to be this project's
    job_goes_on: bool = False  # this is for a later attempt, so no sync may change the folder meanwhile


class Welcome(msgspec.Struct, tag=True):
    """The answer to Hello."""

    version: str
    name: str
    folder: bytes  # where the project is, or would be put
    has_folder: bool
    home: bytes
    python: bytes  # the first of those asked for that is there; empty if none is
    has_saved_python: bool
    is_claimed: bool = False  # the folder is marked as this project's
    environments: list[MadeEnvironment] = []  # that --install has made, the newest first


class Ping(msgspec.Struct, tag=True):
    """Says that the seat is still there, and is answered with the same."""


class Look(msgspec.Struct, tag=True):
    """Asks which jobs use this PC, besides one."""

    token: Token


class Reserve(msgspec.Struct, tag=True):
    """Asks that this PC be noted as used by a job, until Unreserve or until the agent and the job's part have ended."""

    occupant: Occupant
    only_if_free: bool


class Occupants(msgspec.Struct, tag=True):
    """The answer to Look and Reserve."""

    others: list[Occupant]


class Unreserve(msgspec.Struct, tag=True):
    """Says that a job no longer needs this PC or its project, and is answered with the same."""

    token: Token


class CountGpus(msgspec.Struct, tag=True):
    """Asks how many GPUs a job would use."""

    variables: bytes  # those of --env, as JSON


class GpuCount(msgspec.Struct, tag=True):
    """The answer to CountGpus."""

    count: Annotated[int, msgspec.Meta(ge=0, le=255)]


class ReadGauges(msgspec.Struct, tag=True):
    """Asks how busy this PC is, and is answered with that."""

    gauges: Gauges = Gauges()


class Failure(msgspec.Struct, tag=True):
    """The answer to a request that could not be carried out."""

    code: str  # of a finding; empty for an error of the system's
    values: dict[str, str]


_PolicyRequest = Claim | Compare | Apply | share.ShareRequest | DataRequest | InstallRequest
_PolicyAnswer = Claim | Differences | Applied | share.ShareAnswer | DataAnswer | InstallAnswer
FileRequest = _PolicyRequest | Expect | Give | Take | Inventory | Discard
FileAnswer = _PolicyAnswer | Lacking | Given | Taken | Inventory | Discard
_JobRequest = Look | Reserve | Unreserve | Start | StartVerify | Follow
Request = Hello | Ping | _JobRequest | Execute | Attend | FindCache | CountGpus | ReadGauges | FileRequest
Answer = (
    Listening
    | Welcome
    | Ping
    | Occupants
    | Unreserve
    | Follow
    | News
    | CommandOutput
    | CacheFound
    | GpuCount
    | ReadGauges
    | Failure
    | FileAnswer
)
