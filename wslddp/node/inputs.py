"""Whether every PC has what the script needs from outside the project: its data, and the variables that lead to it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated

from msgspec import Meta

from wslddp.files.data import glance
from wslddp.files.data.glance import Glance
from wslddp.findings import Finding, filled, finding
from wslddp.node.job_network import JobNetwork
from wslddp.peers.messages import Message
from wslddp.tasks import in_thread
from wslddp.text import byte_size, files_in_words, listed, shell_path

# These change where a script finds its modules, models or data.
PLACE_VARIABLES = (
    *("HF_HOME", "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_DATASETS_CACHE", "TRANSFORMERS_CACHE", "HF_ENDPOINT"),
    *("TORCH_HOME", "XDG_CACHE_HOME", "NLTK_DATA", "TFDS_DATA_DIR", "KAGGLEHUB_CACHE", "PYTHONPATH"),
)
Glances = Annotated[
    dict[Annotated[str, Meta(max_length=glance.LONGEST_PATH)], Glance], Meta(max_length=glance.MOST_PATHS)
]


class _MoreGlances(Message, frozen=True):
    glances: Glances


def variables_left_behind(pc: str, at_the_seat: Sequence[str], env: Mapping[str, str]) -> list[Finding]:
    names = [name for name in PLACE_VARIABLES if name in at_the_seat and not env.get(name)]
    options = " ".join(f"--env {name}" for name in names)
    return [finding("variable-not-there", pc, names=listed(names), options=options)] if names else []


def _in_words(seen: Glance) -> str:
    if seen.digest and not seen.count:
        return "nothing"
    return f"{'' if seen.digest else 'at least '}{files_in_words(seen.count)} of {byte_size(seen.size)}"


def judge(model_pc: str, glances: Mapping[str, Mapping[str, Glance]]) -> Iterator[Finding]:
    """Compare what each PC has at the paths that one has picked. `glances` are by PC."""
    for pc, own in glances.items():
        for path, model in glances[model_pc].items():
            if path in own and own[path].differs_from(model):
                seen = f"{_in_words(own[path])} on {pc}, {_in_words(model)} on {model_pc}"
                values = {"path": path, "option": shell_path(path), "other": model_pc}
                yield filled("data-differs", pc, values, evidence=seen)


async def compare(place: JobNetwork, model: str, glances: Mapping[str, Mapping[str, Glance]]) -> list[Finding]:
    """Compare the PCs' data with that of the member `model`, after a second look at the paths that only it has."""
    posts, wanted = place.meeting.posts, glances[model]
    if any(wanted.keys() - each.keys() for each in glances.values()):
        lacking = [path for path in wanted if path not in glances[place.meeting.id]]
        posts.post("data", _MoreGlances(await in_thread(lambda: glance.glance_at(lacking))))
        more = await posts.gather("data", _MoreGlances, place.store.members)
        glances = {member: {**each, **more[member].glances} for member, each in glances.items()}
    return list(judge(place.label(model), {place.label(member): each for member, each in glances.items()}))
