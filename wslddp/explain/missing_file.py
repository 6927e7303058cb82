"""The file, checkpoint or model that a script has not found."""

import re

LONGEST_PATH = 500
_MESSAGES = re.compile(
    r"FileNotFoundError: (?:\[Errno 2\] )?No such file or directory: (['\"]?)(?P<file>.+?)\1[ \t]*$"
    r"|Can't find a valid checkpoint at (?P<checkpoint>.+?)[ \t]*$"  # the transformers Trainer
    r"|No valid checkpoint found in output directory \((?P<folder>.+)\)"
    r"|Checkpoint file not found: (?P<lightning>.+?)[ \t]*$",
    re.MULTILINE,
)
# A rename, and the Trainer's folder for a save under way. The script writes these, so no other PC's copy would help.
_BEING_SAVED = re.compile(r"['\"] -> ['\"]|tmp-checkpoint-\d")
_ERROR = re.compile(r"\b\w{0,40}(?:Error|Exception): .{0,1000}(?:\n(?!.*(?:Error|Traceback|\.py:\d)).{1,400})?")
_NOT_ABOUT_A_FILE = re.compile(r"(Key|Attribute|Import|ModuleNotFound|Name|Type|ChildFailed|Dist\w+)Error")
_MISSING = re.compile(
    r"not ?found|no such|not exist|n't exist|(n't|not|unable to|failed to) (find|open|load|locate|reach|connect)"
    r"|error opening|no files? (found|match|named)|not a (valid|local)|gated|not appear to have|not cached|missing",
    re.IGNORECASE,
)
_OF_THE_HUB = re.compile(r"hugging ?face|\bhub\b|gated|cached files|LocalEntryNotFound", re.IGNORECASE)
_QUOTED = re.compile(r"(?<!File )(?<!\w)(['\"])([\w./~][^'\"\n]{0,199})\1")
_REPOSITORY = re.compile(r"(?<![\w./-])\w[\w.-]{0,95}/\w[\w.-]{0,95}", re.ASCII)


def missing_file(output: str) -> str:
    """Give the last path that a job's output calls missing; empty if there is none."""
    paths = [next(filter(None, found.groupdict().values())) for found in _MESSAGES.finditer(output)]
    path = paths[-1] if paths else ""
    return "" if len(path) > LONGEST_PATH or _BEING_SAVED.search(path) else path


def complaint(output: str) -> str:
    """Give the last error with which any library may say that a file or a model is missing; empty if there is none."""
    errors = [found[0] for found in _ERROR.finditer(output) if not _NOT_ABOUT_A_FILE.match(found[0])]
    said = [error for error in errors if _MISSING.search(error) and not _BEING_SAVED.search(error)]
    return said[-1] if said else ""


def quoted(text: str) -> list[str]:
    """List the strings in code or in a message that could be paths. A traceback's own file names are left out."""
    return [found[2] for found in _QUOTED.finditer(text)]


def paths(complaint: str) -> list[str]:
    """List what a complaint quotes, and its words that look like paths."""
    words = (word.strip("'\"`,;:()[]<>").rstrip(".") for word in complaint.split()[1:])
    return quoted(complaint) + [word for word in words if re.search(r"\w[./]\w", word) and "://" not in word]


def is_about_the_hub(complaint: str) -> bool:
    return bool(_OF_THE_HUB.search(complaint))


def repositories(complaint: str) -> list[str]:
    """List the names of the form ORG/NAME in a complaint, also those in an address of the Hub's."""
    bare = re.sub(r"https?://[^/\s]+/(api/)?(models/|datasets/)?", " ", complaint)
    return [name.rstrip(".") for name in _REPOSITORY.findall(bare) if not name.startswith("docs/")]
