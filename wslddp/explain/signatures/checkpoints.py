"""The messages about checkpoints: one that torch.load or safetensors cannot read, and one that cannot be saved."""

from wslddp.explain.signature import Signature as S

_TORCH = "torch could not read a file."
_TORCH_LOAD = r"torch[/\\](serialization|_weights_only_unpickler|distributed[/\\]checkpoint[/\\]filesystem)\.py"
_WEIGHTS_ONLY = r"Weights only load failed.{0,900}?"  # torch wraps the reason in its advice
# What torch takes for pickle's first opcode in a file of zeros, a web page, a zip's stump and a pointer of Git LFS.
_FIRST_BYTES = "|".join(str(ord(byte)) for byte in "\0<Pv")

# fmt: off
ROWS = (
    S("zip-damaged", "root", "PytorchStreamReader failed|file in archive is not in a subdirectory",
      rf"({_WEIGHTS_ONLY})?PytorchStreamReader failed (reading (zip archive|file)|locating file data[/.])|file in archive is not in a subdirectory",
      _TORCH, "checkpoint-damaged"),
    S("zip-cut", "root", "OSError: [Errno 22] Invalid argument", r"OSError: \[Errno 22\] Invalid argument(?!:)", _TORCH,
      "checkpoint-damaged", raised_in=r"PyTorchFileReader"),
    # torch takes a file of zeros for a tar archive, which was its first format.
    S("only-zeros", "root", "filename 'storages' not found|files saved in the legacy .tar format", "", _TORCH,
      "checkpoint-damaged"),
    S("tensor-cut", "root", "The file might be corrupted|storage has wrong byte size|Invalid magic number; corrupt file",
      rf"({_WEIGHTS_ONLY})?(unexpected EOF, expected \d+ more bytes|storage has wrong byte size|Invalid magic number; corrupt)",
      _TORCH, "checkpoint-damaged"),
    S("pickle-damaged", "root",
      "EOFError|invalid load key|pickle data was truncated|A load persistent id instruction|IndexError: index out of range|error: unpack requires a buffer",
      r"(?<!raise\s)EOFError|UnpicklingError: (invalid load key|pickle data was truncated|A load persistent id)|IndexError: index out of range|struct\.error: unpack requires",
      _TORCH, "checkpoint-damaged", raised_in=_TORCH_LOAD),
    S("weights-damaged", "root", "Unsupported operand",
      rf"({_WEIGHTS_ONLY}|UnpicklingError: )Unsupported operand ({_FIRST_BYTES})(?!\d)", _TORCH,
      "checkpoint-damaged"),
    # An unknown variant is a whole file with a type of number that this release of safetensors lacks.
    S("safetensors-damaged", "root", "Error while deserializing",
      r"(SafetensorError: Error while deserializing( header)?|Error while deserializing header):(?!.{0,40}unknown variant)",
      "safetensors could not read a file.", "checkpoint-damaged"),
    S("staging-folder", "root", "FileNotFoundError: [Errno|FileExistsError: [Errno|Directory not empty",
      r"(FileNotFound|FileExists|OS)Error: \[Errno (2|17|39)\] [^\n]{1,500}?tmp-checkpoint-\d",
      "The Trainer failed to put a new checkpoint in its place.", "python-error:staging-folder"),
)
