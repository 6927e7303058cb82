"""The messages of Accelerate, Lightning and DeepSpeed."""

from wslddp.explain.causes import STARTING
from wslddp.explain.signature import Signature as S

_LIGHTNING = r"initializing (distributed|ddp|deepspeed distributed): GLOBAL_RANK:"

# fmt: off
ROWS = (
    S("accelerate-port", "root", "another process is utilizing it", "", "Accelerate found its port taken.", "port-in-use"),
    S("accelerate-p2p", "root", "doesn't support faster communication broadband", "",
      "Accelerate will not let these GPUs talk directly.", "gpus-cannot-talk"),
    S("lightning-size", "root", "does not match the world size", "", "Lightning expected another number of ranks.",
      "world-size-or-rank-mismatch"),
    S("lightning-gpus", "root", "But your machine only has|No supported gpu backend found|accelerator is not available", "",
      "Lightning was asked for GPUs that it does not find.", "gpu-missing"),
    S("lightning-twins", "waiting", "GLOBAL_RANK:",
      rf"{_LIGHTNING} (?P<rank>\d+),(?:(?!processes registered).){{0,1000}}?{_LIGHTNING} (?P=rank),",
      "Two of Lightning's processes both took rank {rank}, as they do when NODE_RANK is not set.",
      "world-size-or-rank-mismatch"),
    S("lightning-start", "waiting", "GLOBAL_RANK:", _LIGHTNING, "The log ends where Lightning waits for the other PCs.",
      STARTING),
    S("deepspeed-hosts", "root", "Num nodes is >1 but no extra nodes|Hostfile is empty or not formatted|Hostfile contains|not found in hostfile", "",
      "DeepSpeed's hostfile does not list the job's PCs.", "world-size-or-rank-mismatch"),
    S("deepspeed-ssh", "root", "was not reachable via ssh|launcher 'pdsh' not installed|ssh exited with exit code 255", "",
      "DeepSpeed could not start the other PCs by ssh.", "deepspeed-ssh"),
    S("deepspeed-ssh-call", "root", "PasswordAuthentication=no|hostname -I|hostname', '-I",
      r"Command '(\[')?ssh\b[^\n]{0,200}?(PasswordAuthentication=no[^\n]{1,200}?hostname|hostname\W{1,5}I)\W{1,4}returned non-zero",
      "DeepSpeed could not start the other PCs by ssh.", "deepspeed-ssh"),
    S("deepspeed-master", "root", "Unable to detect suitable master address", "",
      "DeepSpeed could not guess this PC's address.", "deepspeed-ssh"),
    S("deepspeed-gpus", "root", "no GPU resources available", "", "DeepSpeed found no GPU.", "gpu-missing"),
    S("deepspeed-build", "root", "DeepSpeed ops were compiled and installed with a different|does not match the version torch was compiled with|CUDA_HOME does not exist", "",
      "DeepSpeed's compiled parts do not fit this torch or CUDA.", "version-mismatch:on-one-pc"),
    S("deepspeed-start", "waiting", "Initializing TorchBackend in DeepSpeed", "",
      "The log ends where DeepSpeed waits for the other PCs.", STARTING),
)
