"""How content travels, whatever the policy: Expect, and then Give and Take. Content is named by its digest alone."""

from typing import Annotated

import msgspec

from wslddp.files.info import BLOCK, Size

MOST_PIECES = 4096  # in one request
Digest = Annotated[bytes, msgspec.Meta(min_length=32, max_length=32)]


class Piece(msgspec.Struct, frozen=True, array_like=True):
    """A part of some content."""

    digest: Digest
    offset: Size
    size: Annotated[int, msgspec.Meta(ge=0, le=BLOCK)]


_Pieces = Annotated[list[Piece], msgspec.Meta(max_length=MOST_PIECES)]


class Expect(msgspec.Struct, tag=True):
    """Names the content that a PC is about to need, with its sizes."""

    sizes: dict[Digest, Size]


class Lacking(msgspec.Struct, tag=True):
    """The answer to Expect: the content that has to travel, and from which byte on."""

    offsets: dict[Digest, Size]


class Give(msgspec.Struct, tag=True):
    """Asks for pieces of the content that a PC has said it has."""

    pieces: _Pieces


class Given(msgspec.Struct, tag=True):
    """The answer to Give. A piece is short if its file has shrunk or gone."""

    data: list[bytes]


class Take(msgspec.Struct, tag=True):
    """Brings pieces of expected content. One frame of data follows for each."""

    pieces: _Pieces


class Taken(msgspec.Struct, tag=True):
    """The answer to Take."""
