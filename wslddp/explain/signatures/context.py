"""What is no failure itself: the markers that help to choose between causes, and the warnings that mean nothing."""

from wslddp.explain.signature import Signature as S

# fmt: off
_MARKERS = (
    S("dropped", "marker", "has timed out, will retry|client socket has failed to connect to",
      r"has timed out, will retry|\(errno: 1(10|13|01) -"),
    S("c10d", "marker", "RendezvousConnectionError"),
    S("starting", "marker", "in create_backend|in _create_tcp_store|in _create_c10d_store|in next_rendezvous"),
    S("store-timed-out", "marker", "got error: Socket Timeout"),
    S("joining", "marker", "in _new_process_group_helper"),
    S("retried-closed", "marker", "- retrying (try", r"- retrying \(.{1,60}?\): (Failed to recv|Connection reset|Broken pipe)"),
    S("gloo-local", "marker", "failed to connect, willRetry", r"local=\[(?P<host>[\d.]{7,15})\]"),
    S("nccl-on-docker", "marker", "NCCL INFO NET/Socket : Using|NCCL INFO Bootstrap",
      r"(NET/Socket|Bootstrap) : Using [^\n]{0,400}?(?<![a-z])(veth|docker\d|br-[0-9a-f]|cni\d|:172\.17\.0\.)"),
    S("nccl-off-lan", "marker", "Bootstrap : Using", r"Bootstrap : Using (\[0\])?(lo:|\S*(avahi|:169\.254\.|:fe80:))"),
    S("several-ranks", "marker", "] [Rank |Rank ] Timeout", r"Rank (?P<rank>\d+)\].{0,4000}?Rank (?!(?P=rank)\])\d+\]"),
    S("stack", "marker", "frame #: c", r"frame #\d+: c10"),
    S("nccl-allocating", "marker", "Failed to CUDA calloc|Failed to CUDA malloc"),
    S("nccl-p2p", "marker", "transport/p2p.cc", r"transport/p2p\.cc:\d+ (\(\w+\) )?NCCL WARN"),
    S("preparing", "marker", "examples/s|Downloading|Loading checkpoint shards|Running tokenizer"),
    S("one-pc", "marker", "--standalone|nnodes|num_machines|WORLD INFO DICT|max_nodes",
      r"--standalone|(nnodes|num_machines|max_nodes)[\s=:]{1,12}1(?![\d:])|WORLD INFO DICT: \{'localhost'"),
    S("several-pcs", "marker", "nnodes|num_machines|max_nodes", r"(nnodes|num_machines|max_nodes)[\s=:]{1,12}(1:)?([2-9]|1\d(?!\d))"),
    S("wsl", "marker", "/usr/lib/wsl|/mnt/c/Users|microsoft-standard"),
    S("fetching", "marker", "urllib3/connection.py|urllib/request.py|httpcore/"),
    S("foreign", "marker", "/Users/|/opt/homebrew/|site-packages\\|\\site-packages",
      r"(/(?<!/mnt/[a-z]/)(Users|opt/homebrew)/|:(?<=[A-Z]:)\\)[^\n\"]{0,200}site-packages"),
    S("foreign-build", "marker", "/Users/runner/work/pytorch"),
    S("windows-socket", "marker", "(system error:", r"system error: 100\d\d"),
    S("pc", "marker", "Root Cause (first observed failure)", r"host : (?P<name>[\w-]{1,63}?)(?=[.\s]|rank)"),
    S("node", "marker", "due to an error of type", r"The node '(?P<name>[\w-]{1,63}?)(\.[\w.-]*?)?_\d+_\d+'"),
    S("nccl-pc", "marker", "NCCL WARN|NCCL INFO", r"(?<![\w-])(?P<name>[A-Za-z][\w-]{0,62}):\d+:\d+ \[\d+\] (\S+ (\(\w+\) )?NCCL WARN|NCCL INFO)"),
)

NOISE = (
    S("early", "noise", "failed to connect/validate to host", r"validate to host \S+ - retrying",
      "this PC called before the store was up, and tried again"),
    S("finished", "noise", "failed to recv, got", r"(recvValue\w*|heartbeat).{0,200}?failed to recv, got 0 bytes",
      "a connection to the store closed"),
    S("reverse-dns", "noise", "hostname of the client socket cannot be retrieved", "", "there is no reverse DNS"),
    S("master-addr", "noise", "is only used for static", "", "c10d rendezvous ignores an option"),
    S("no-ipv6", "noise", "Address family not supported", "", "IPv6 is off"),
    S("no-verbs", "noise", "Failed to open libibverbs|lib wrapper not initialized|requires GDRCopy|Failed to initialize NET plugin IB",
      "", "there is no InfiniBand"),
    S("no-plugin", "noise", "No plugin found", "", "NCCL has no plugin"),
    S("threads", "noise", "OMP_NUM_THREADS", "", "torchrun limits threads"),
    S("tensorflow", "noise", "Unable to register cu", "", "TensorFlow is installed too"),
)
# fmt: on

ROWS = (*_MARKERS, *NOISE)
