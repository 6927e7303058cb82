"""Everything that wslddp recognises in a log. To teach it a message, add a row here and a case to the tests."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from wslddp.explain import causes
from wslddp.explain.causes import Context

# root      names its own cause, on this PC or in the message
# dialling  this PC could not reach another, which may only mean that the other had already failed
# hint      harmless alone, and a cause once the job has failed or hangs there
# echo      shows only that something went wrong elsewhere
# ending    how the job ended, for when nothing says why
# marker    context for the others
# noise     looks bad and is not
Role = Literal["root", "dialling", "hint", "echo", "ending", "marker", "noise"]


@dataclass(frozen=True)
class Signature:
    """A space in `pattern` stands for any white space, or none. Its named groups fill `says`."""

    name: str
    role: Role
    anchor: str  # text that every match has, or alternatives with | between. The rarer, the quicker the search.
    pattern: str = ""  # by default, the anchor
    says: str = ""
    causes: str | Callable[[Context], Sequence[str]] = ""  # finding codes, most likely first


_HOST = r"(?P<host>[\w.:%-]{1,253}?)"
_PAIR = rf"\( {_HOST} , (?P<port>\d{{1,5}}) \)"
_GLOO = r"\[(?P<host>[\w.:%]{1,60})\]:(?P<swapped>\d{1,5})"
_NCCL = rf"{_HOST}<(?P<port>\d{{1,5}})>"
_SILENT = "The store at {host}, port {port}, could not be reached."
_CLOSED = "The store's port accepted the connection and closed it."
_GONE = "peer-died"
_STARTING = "rendezvous-port-blocked gloo-advertises-loopback random-port-blocked"
S = Signature

# fmt: off
_STORE = (
    S("name", "hint", "cannot be retrieved (gai error", rf"network addresses of {_PAIR} cannot be retrieved",
      "torch was told to dial {host}, port {port}.", "unresolvable-peer-name"),
    S("old-name", "root", "Name or service not known", r"(ValueError|RuntimeError): host not found: Name or service",
      "torch was told to dial a PC by its name.", "unresolvable-peer-name"),
    S("store-timeout", "dialling", "client socket has timed out after",
      rf"client socket has timed out after \S{{1,12}} while trying to connect to {_PAIR}", _SILENT, causes.store),
    S("store-failed", "dialling", "connect to any network address of",
      rf"failed to connect to any network address of {_PAIR}", _SILENT, causes.store),
    S("old-store-timeout", "dialling", "Error: connect() timed out", "",
      "The store could not be reached.", "rendezvous-port-blocked no-store-host random-port-blocked"),
    S("old-store-errno", "dialling", "RuntimeError: ",
      r"RuntimeError: (Connection timed out|No route to host|Network is unreachable)", "The store could not be reached.",
      "rendezvous-port-blocked random-port-blocked"),
    S("store-closed", "dialling", "- timed out (",
      rf"validate to host {_HOST}:(?P<port>\d{{1,5}}) - timed out \(.{{1,60}}?\): (Failed to recv|Connection reset|Broken pipe)",
      "The store's port at {host}, {port}, accepted each connection and closed it.", causes.closed_store),
    S("store-ping", "root", "Ping failed", "", "What answered on the store's port is not a store.", "other-service"),
    S("store-port", "root", "server socket has failed to listen",
      r"failed to listen on any local network address\..{0,120}?(port: |\]:|0\.0\.0\.0:|UNKNOWN:)(?P<port>\d{1,5})"
      r".{0,120}?in use", "The store could not listen on port {port}.", "port-in-use"),
    S("gloo-bind", "root", "bind: Address already in use", r"pair\.cc:\d+\] bind: Address already in use",
      "gloo found no port to listen on.", "port-range-exhausted port-in-use"),
    S("old-store-port", "root", "address already in use",
      r"(RuntimeError: |failed to listen.{0,200}?)Address already in use", "The store could not listen on its port.",
      "port-in-use"),
    S("clients", "echo", "seconds waiting for clients", r"waiting for clients\. (?P<joined>\d+/\d+) clients joined",
      "Only {joined} of the job's clients joined the store.",
      "world-size-or-rank-mismatch rendezvous-port-blocked peer-died"),
    S("ranks", "dialling", "wait timeout after", r"wait timeout after.{0,300}?(role_info|assigned_ranks)",
      "The launchers waited for each other in vain.", "world-size-or-rank-mismatch"),
    S("barrier", "echo", "Timed out initializing process group", "", "Not every rank joined the group.",
      "world-size-or-rank-mismatch peer-died"),
    S("store-wait", "echo", "wait timeout after", r"wait timeout after \d+ms|(?<=Error:) Socket Timeout",
      "The store works, but a rank never wrote to it.", "peer-died world-size-or-rank-mismatch"),
    S("old-store-wait", "echo", "Error: Socket Timeout", "", "The store works, but a rank never wrote to it.",
      "peer-died world-size-or-rank-mismatch"),
    S("unique-id", "echo", "retrieving ncclUniqueId", "", "Rank 0 never shared NCCL's id.", _GONE),
    S("store-reset", "echo", "Error: Connection reset by peer",
      r"(Runtime|Dist\w{0,10})Error: Connection reset by peer", _CLOSED, causes.lost_store),
    S("store-pipe", "echo", "Error: Broken pipe", r"(Runtime|Dist\w{0,10})Error: Broken pipe", _CLOSED,
      causes.lost_store),
    S("store-eof", "echo", "Error: failed to recv, got", r"Error: Failed to recv, got 0 bytes", _CLOSED,
      causes.lost_store),
    S("rendezvous-timeout", "echo", "RendezvousTimeoutError", r"RendezvousTimeoutError(?![.(])",
      "Too few PCs joined the rendezvous.", "world-size-or-rank-mismatch rendezvous-port-blocked peer-died"),
    S("rendezvous-lost", "ending", "connection to the C10d store has failed", "",
      "The connection to the rendezvous store failed.", "peer-died rendezvous-port-blocked no-store-host"),
    S("no-rank", "root", "expected, but not set", r"variable (?P<variable>[A-Z_]{1,20}) expected, but not set",
      "{variable} is not set.", "no-launcher"),
    S("libuv", "root", "use_libuv was requested", "", "This torch has no libuv.", "foreign-python"),
    S("no-nccl", "root", "doesn't have NCCL built in", "", "This torch was built without NCCL.", "backend-missing"),
)
_GLOO_ROWS = (
    S("gloo-dial", "dialling", "timed out connecting: SO_ERROR", rf"timed out connecting.{{0,120}}?remote={_GLOO}",
      "gloo could not reach a peer at {host}, port {port}.", causes.gloo_peer),
    S("old-gloo-dial", "dialling", "pair.cc:] connect [", rf"connect {_GLOO}:",
      "gloo could not reach a peer at {host}, port {port}.", causes.gloo_peer),
    S("gloo-error", "dialling", "SO_ERROR: Connection", rf"(?<!error=)SO_ERROR: Connection [a-z ]{{1,12}}, remote={_GLOO}",
      "gloo could not reach a peer at {host}, port {port}.", causes.gloo_peer),
    S("gloo-retry", "hint", "failed to connect, willRetry", rf"willRetry=.{{0,160}}?remote={_GLOO}",
      "gloo could not reach a peer at {host}, port {port}.", causes.gloo_peer),
    S("gloo-no-reason", "dialling", "connectFullMesh failed with", r"connectFullMesh failed.{0,400}?no error",
      "gloo could not reach a peer, and this torch does not say where.",
      "gloo-advertises-loopback gloo-advertises-nat-address random-port-blocked"),
    S("gloo-waited", "echo", "Connect timeout [none]", r"Connect timeout \[", "gloo waited in vain for a peer to call.",
      "random-port-blocked gloo-advertises-loopback gloo-advertises-nat-address peer-died"),
    S("gloo-family", "root", "ss1.ss_family == ss2.ss_family",
      r"ss1\.ss_family == ss2\.ss_family(\. (?P<families>\d+ vs \d+))?",
      "Two ranks have addresses of different kinds.", causes.families),
    S("gloo-size", "root", "sizeof(impl_) == bytes.size()", r"sizeof\(impl_\)", "Two ranks' gloo cannot read each other.",
      "foreign-python version-mismatch"),
    S("gloo-interface", "root", "Unable to find address for:",
      r"Unable to find address for: (?P<interface>[^\s\[]{1,15}?)(?=$|[\s\[]|[EWI]\d{4} |Traceback)",
      "gloo found no address on the interface '{interface}'.", "wrong-gloo-ifname"),
    S("gloo-fallback", "hint", "Unable to resolve hostname to a (local) address", "",
      "gloo could not bind this PC's name, and fell back to loopback.",
      "gloo-advertises-loopback port-range-exhausted"),
    S("gloo-closed", "echo", "Connection closed by peer [", "Connection closed by peer", "A gloo peer closed its connection.", _GONE),
    S("gloo-read", "echo", "pair.cc:] Read error", r"Read error \[", "A gloo peer's connection broke.", _GONE),
    S("gloo-write", "echo", "pair.cc:] writev [", r"writev \[", "A gloo peer's connection broke.", _GONE),
    S("gloo-stall", "echo", "operation to complete", r"Timed out waiting \d+ms for \w+ operation to complete",
      "A gloo collective stalled after the ranks had connected.", "ranks-diverged large-packets-lost peer-died"),
    S("gloo-length", "root", "op.preamble.length <= op.nbytes", "", "Ranks sent tensors of different sizes.",
      "ranks-diverged"),
    S("ddp-model", "root", "DDP expects same model", "", "The ranks have different models.", "ranks-diverged"),
)
_NCCL_ROWS = (
    S("nccl-dial", "dialling", "socketStartConnect: Connect to", rf"Connect to {_NCCL} failed",
      "NCCL could not reach a peer at {host}, port {port}.", causes.nccl_peer),
    S("old-nccl-dial", "dialling", "NCCL WARN Connect to", rf"Connect to {_NCCL} failed",
      "NCCL could not reach a peer at {host}, port {port}.", causes.nccl_peer),
    S("nccl-retry-count", "dialling", "exceeded error retry count",
      rf"(connect to {_NCCL}.{{0,80}}?)?exceeded error retry count", "NCCL could not reach a peer.", causes.nccl_peer),
    S("nccl-retries", "dialling", "Connect: exceeded", r"Connect: exceeded (retries|timeouts)",
      "NCCL could not reach a peer.", causes.nccl_peer),
    S("nccl-interface", "root", "no socket interface found", "", "NCCL_SOCKET_IFNAME matches no interface.",
      "wrong-nccl-ifname"),
    S("nccl-listening", "root", "No usable listening interface", "", "NCCL found no interface to listen on.",
      "nccl-comm-id-set"),
    S("nccl-closed", "echo", "Connection closed by remote peer", "", "An NCCL peer closed its connection.", _GONE),
    S("nccl-remote", "echo", "ncclRemoteError", "", "NCCL lost a peer.", _GONE),
    S("nccl-magic", "root", "wrong magic", "", "NCCL got a wrong greeting.", "stray-connection"),
    S("nccl-new-magic", "root", "magic mismatch", "", "NCCL got a wrong greeting.", "stray-connection"),
    S("nccl-version", "root", "Mismatched NCCL version", "", "NCCL met another version.", "version-mismatch"),
    S("nccl-truncated", "root", "Message truncated", r"Message truncated : received", "NCCL got a message of the wrong size.",
      "version-mismatch ranks-diverged"),
    S("nccl-duplicate", "root", "Duplicate GPU detected", "", "NCCL refused the GPUs.", "duplicate-gpu"),
    S("nccl-same-gpu", "root", "Multiple Ranks are using the same GPU", "", "NCCL refused the GPUs.", "duplicate-gpu"),
    S("nccl-cumem", "root", "Cuda failure", r"Cuda failure (999|'unknown error')", "CUDA failed while NCCL started.",
      "nccl-memory-setting"),
    S("nccl-memory", "root", "Cuda failure", r"Cuda failure (2 )?'out of memory'", "NCCL could not get memory.",
      "nccl-memory-setting out-of-memory"),
    S("nccl-shm", "root", "shared memory segment", r"(creating|attaching to) shared memory segment",
      "NCCL could not get shared memory.", "shared-memory"),
    S("nccl-pci", "root", "Could not find real path of /sys/class/pci_bus", "", "NCCL could not find the GPU's bus.",
      "torch-too-old"),
    S("nccl-old", "root", "error, NCCL version", r"unhandled system error, NCCL version 2\.7\.8",
      "NCCL 2.7.8 failed to start.", "torch-too-old wrong-nccl-ifname"),
    S("nccl-watchdog", "echo", "Watchdog caught collective operation timeout",
      r"Watchdog caught collective operation timeout(: WorkNCCL\(SeqNum=(?P<number>\d+))?",
      "An NCCL collective timed out.", causes.watchdog),
)
_LAUNCHERS = (
    S("accelerate-port", "root", "another process is utilizing it", "", "Accelerate found its port taken.", "port-in-use"),
    S("lightning-size", "root", "does not match the world size", "", "Lightning expected another number of ranks.",
      "world-size-or-rank-mismatch"),
    S("deepspeed-hosts", "root", "Num nodes is >1 but no extra nodes", "", "DeepSpeed's hostfile has too few PCs.",
      "world-size-or-rank-mismatch"),
    S("deepspeed-ssh", "root", "but host=", r"Using hostfile at .{0,300}? but host=", "DeepSpeed could not log in by ssh.",
      "deepspeed-ssh"),
    S("ray-token", "root", "Token authentication is enabled", r"Token authentication is enabled,? but",
      "Ray has no token here.", "ray-token"),
    S("ray-head", "dialling", "connect to GCS", r"(Failed|Unable|Timed out) .{0,40}?connect to GCS",
      "Ray could not reach its head.", "ray-ports-blocked"),
    S("ray-dead", "echo", "has been marked dead", r"marked dead", "Ray's head lost a node.", "ray-ports-blocked peer-died"),
    S("lightning-start", "hint", "Initializing distributed", r"Initializing distributed.{0,100}\s*\Z",
      "The log ends where Lightning waits for the other PCs.", _STARTING),
    S("ray-start", "hint", "Setting up process group", r"Setting up process group.{0,100}\s*\Z",
      "The log ends where Ray Train waits for the other PCs.", _STARTING),
)
# For a message that has no address to rely on, or whose address was blanked out before the log was shared.
_NO_ADDRESS = (
    S("some-name", "hint", "cannot be retrieved (gai error", "", "torch was told to dial a PC by its name.",
      "unresolvable-peer-name"),
    S("some-store", "dialling", "The client socket has", r"The client socket has (timed out after|failed to connect to any)",
      "The store could not be reached.", "rendezvous-port-blocked no-store-host random-port-blocked"),
    S("some-nccl-peer", "dialling", "socketStartConnect: Connect to", "", "NCCL could not reach a peer.", causes.nccl_peer),
    S("still-dialling", "hint", "[c10d] The ", r"(has timed out, will retry|\(errno: 11[03] -).{0,100}\s*\Z",
      "The log ends while torch's calls to the store get no answer.", "rendezvous-port-blocked random-port-blocked"),
)
_OTHERS = (
    S("memory", "root", "out of memory", r"(CUDA|HIP|CUDA error:) out of memory", "The GPU ran out of memory.",
      "out-of-memory"),
    S("cpu-memory", "root", "can't allocate memory", "", "The PC ran out of memory.", "out-of-memory"),
    S("exception", "root", "Traceback (most recent call last)",
      r"(?-i:(?<![\w.])(?P<type>[\w.]{0,120}(Error|Exception))(:[ \n]*|\n)(?P<message>((?![EWI]\d{4} |\[\d{4}-|Traceback)[^\n]){0,200}))",
      "The script raised {type}.", "python-error"),
    S("syntax", "root", "SyntaxError|IndentationError|TabError", r"(?-i:(?P<type>(Syntax|Indentation|Tab)Error): )", "The script has a {type}.",
      "python-error"),
    S("usage", "root", ".py: error:", r"usage: .{0,3000}?\.py: error: ", "The script refused its arguments.", "python-error"),
    S("no-script", "root", "can't open file", r"can't open file '", "Python could not open the script.", "python-error"),
    S("killed", "ending", "failed (exitcode: -", r"failed \(exitcode: -9\)",
      "A worker was killed, which is usually Linux running out of memory.", "out-of-memory worker-crashed"),
    S("crashed", "ending", "failed (exitcode:", r"failed \(exitcode: (?P<status>-?\d+)\)",
      "A worker ended with status {status}.", "worker-crashed"),
    S("signal", "ending", "death signal, shutting down", r"Received \S{1,20} death signal",
      "The job was stopped from outside.", "job-stopped"),
    S("interrupt", "ending", "KeyboardInterrupt", "", "The job was stopped with Ctrl-C.", "job-stopped"),

    S("dropped", "marker", "has timed out, will retry"),
    S("errno", "marker", "client socket has failed to connect to", r"\(errno: 1(10|13|01) -"),
    S("c10d", "marker", "RendezvousConnectionError"),
    S("starting", "marker", "Traceback (most recent call last)",
      r"in (create_backend|_create_tcp_store|_create_c10d_store|next_rendezvous)\b"),
    S("gloo-local", "marker", "failed to connect, willRetry", r"local=\[(?P<host>[\d.]{7,15})\]"),
    S("foreign", "marker", "/Users/|/opt/homebrew/|\\site-packages", r"(/(?<!/mnt/[a-z]/)(Users|opt/homebrew)/|:(?<=[A-Z]:)\\)[^\n\"]{0,200}site-packages"),
    S("foreign-build", "marker", "/Users/runner/work/pytorch"),
    S("windows-socket", "marker", "(system error:", r"system error: 100\d\d"),
    S("pc", "marker", "Root Cause (first observed failure)", r"host : (?P<name>[\w-]{1,63}?)(?=[.\s]|rank)"),
    S("node", "marker", "due to an error of type", r"The node '(?P<name>[\w-]{1,63}?)(\.[\w.-]*?)?_\d+_\d+'"),
    S("nccl-pc", "marker", "NCCL WARN", r"(?P<name>[A-Za-z][\w-]{0,62}):\d+:\d+ \[\d+\] \S+ NCCL WARN"),
    S("abort", "marker", "terminate called"),
    S("thrown", "marker", "terminate called after throwing"),
    S("fault", "marker", "Segmentation fault"),
    S("wrapped", "marker", "ChildFailedError"),

    S("early", "noise", "failed to connect/validate to host", r"validate to host \S+ - retrying",
      "this PC called before the store was up, and tried again"),
    S("finished", "noise", "failed to recv, got", r"(recvValue\w*|heartbeat).{0,200}?failed to recv, got 0 bytes",
      "a connection to the store closed"),
    S("reverse-dns", "noise", "hostname of the client socket cannot be retrieved", "", "there is no reverse DNS"),
    S("master-addr", "noise", "is only used for static", "", "c10d rendezvous ignores an option"),
    S("no-ipv6", "noise", "Address family not supported", "", "IPv6 is off"),
    S("no-verbs", "noise", "Failed to open libibverbs", "", "there is no InfiniBand"),
    S("no-plugin", "noise", "No plugin found", "", "NCCL has no plugin"),
    S("threads", "noise", "OMP_NUM_THREADS", "", "torchrun limits threads"),
)
# fmt: on
SIGNATURES = (*_STORE, *_GLOO_ROWS, *_NCCL_ROWS, *_LAUNCHERS, *_NO_ADDRESS, *_OTHERS)
