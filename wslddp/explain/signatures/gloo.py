"""The messages of gloo."""

from wslddp.explain import causes
from wslddp.explain.signature import Signature as S

_PEER = r"\[(?P<host>[\w.:%]{1,60})\]:(?P<swapped>\d{1,5})"  # gloo prints its ports with their two bytes swapped
_UNREACHED = "gloo could not reach a peer at {host}, port {port}."
_BROKE = "A gloo peer's connection broke."

# fmt: off
ROWS = (
    S("gloo-dial", "dialling", "timed out connecting: SO_ERROR", rf"timed out connecting.{{0,120}}?remote={_PEER}",
      _UNREACHED, causes.gloo_peer),
    S("old-gloo-dial", "dialling", "pair.cc:] connect [", rf"connect {_PEER}:", _UNREACHED, causes.gloo_peer),
    S("gloo-error", "dialling", "SO_ERROR: ", rf"(?<!error=)SO_ERROR: [a-z ]{{1,24}}, remote={_PEER}", _UNREACHED,
      causes.gloo_peer),
    S("gloo-retry", "hint", "failed to connect, willRetry", rf"willRetry=.{{0,160}}?remote={_PEER}", _UNREACHED,
      causes.gloo_peer, explains="gloo-no-reason old-store-timeout some-store"),
    S("gloo-no-reason", "dialling", "connectFullMesh failed with", r"connectFullMesh failed.{0,400}?no error",
      "gloo could not reach a peer, and this torch does not say where.",
      "gloo-advertises-loopback gloo-advertises-nat-address random-port-blocked"),
    S("gloo-waited", "echo", "Connect timeout [", "", "gloo waited in vain for a peer to call.",
      "random-port-blocked gloo-advertises-loopback gloo-advertises-nat-address peer-died"),
    S("gloo-bind", "root", "bind: Address already in use", r"\.cc:\d+\].{0,40}?bind: Address already in use",
      "gloo found no port to listen on.", "port-range-exhausted port-in-use"),
    S("gloo-no-port", "root", "connect: Cannot assign requested address", "", "gloo found no port to call from.",
      "port-range-exhausted"),
    S("gloo-address", "root", "bind: Cannot assign requested address", "",
      "gloo was told to listen on an address that this PC does not have.", "wrong-gloo-ifname"),
    S("gloo-family", "root", "ss1.ss_family == ss2.ss_family",
      r"ss1\.ss_family == ss2\.ss_family(\. (?P<families>\d+ vs \d+))?",
      "Two ranks have addresses of different kinds.", causes.families),
    S("gloo-size", "root", "sizeof(impl_) == bytes.size()", r"sizeof\(impl_\) == bytes\.size\(\)(\. (?P<sizes>\d+ vs \d+))?",
      "Two ranks' gloo cannot read each other.", causes.address_sizes),
    S("gloo-interface", "root", "Unable to find address for:",
      r"Unable to find address for: (?P<interface>[^\s\[]{1,15}?)(?=$|[\s\[]|[EWI]\d{4} |Traceback)",
      "gloo found no address on the interface '{interface}'.", "wrong-gloo-ifname"),
    S("gloo-device", "root", "Unable to find interface for:", "", "gloo found no interface with this PC's address.",
      "wrong-gloo-ifname"),
    S("gloo-no-device", "root", "unsupported gloo device", "", "This torch's gloo has no TCP transport.",
      "foreign-python"),
    S("gloo-fallback", "hint", "Unable to resolve hostname to a (local) address", "",
      "gloo could not bind this PC's name, and fell back to loopback.",
      "gloo-advertises-loopback port-range-exhausted"),
    S("gloo-closed", "echo", "Connection closed by peer", "", "A gloo peer closed its connection.", "peer-died"),
    S("gloo-read", "echo", "Read error [", "", _BROKE, "peer-died"),
    S("gloo-write", "echo", "] writev [", "", _BROKE, "peer-died"),
    S("gloo-socket", "echo", "Socket closed [|Socket unexpectedly closed", "", _BROKE, "peer-died"),
    S("gloo-stall", "echo", "operation to complete|Application timeout caused pair closure|Read timeout [|Write timeout [",
      r"Timed out waiting \d+ms for \w+ operation to complete|Application timeout caused|(Read|Write) timeout \[",
      "A gloo collective stalled after the ranks had connected.", "ranks-diverged large-packets-lost peer-died"),
    S("gloo-mesh", "echo", "connectFullMesh failed", "", "gloo could not connect the ranks.",
      "gloo-advertises-loopback gloo-advertises-nat-address random-port-blocked"),
    S("gloo-length", "root", "op.preamble.length <= op.nbytes", "", "Ranks sent tensors of different sizes.",
      "ranks-diverged"),
)
