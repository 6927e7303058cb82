"""List what `run --sync` carries."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from wslddp.files.info import FileInfo
from wslddp.files.project.walk import Walk
from wslddp.files.root import Root
from wslddp.findings import Problem

MOST_ENTRIES = 200_000


@dataclass
class Listing:
    """A project's files, links and folders, and what was left out that the user should hear of."""

    root: Root
    left_out: set[bytes]  # folders that sync must not touch, here or there
    secrets: list[bytes]
    ignored_folders: list[bytes]
    files: dict[bytes, FileInfo] = field(default_factory=dict)
    outward_links: list[bytes] = field(default_factory=list)


def read(folder: str, left_out: Iterable[str] = ()) -> Listing:
    """List a project, without reading its files. Raises Problem for one that is too large or cannot be read."""
    walk = Walk(folder, left_out=left_out)
    listing = Listing(Root(folder), walk.left_out, walk.secrets, walk.ignored_folders)
    for path, found in walk:
        if info := listing.root.portable(path, found):
            listing.files[path] = info
        elif found.kind == "link":
            listing.outward_links.append(path)
        if len(listing.files) > MOST_ENTRIES:
            raise Problem("project-too-large", folder=folder, most=f"{MOST_ENTRIES:,}")
    return listing
