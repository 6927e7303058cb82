"""Whether this PC has the token of Ray's head."""

from collections.abc import Iterator

from wslddp.findings import Finding
from wslddp.survey.measurements import Measurements


def judge(here: Measurements) -> Iterator[Finding]:
    """Compare this PC's token with the head's.

    The head is the PC with the first address. Until it has a token, there is none to compare.
    """
    head = min(here.others, key=lambda other: other.address, default=None)
    is_worker = head and here.lan and head.address < here.lan.address
    if head and is_worker and head.endpoints.ray_token not in ("", here.ray_token):
        yield here.finding("ray-token", head=head.name)
