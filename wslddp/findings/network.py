"""Findings about the way between PCs."""

from collections.abc import Mapping

from wslddp.findings.kind import Kind, Need, Severity, Variant

_SETUP = "On {pc}, run `wslddp setup {arguments}`."
_BLOCKED = {
    "intact": Variant(
        "it is set up and intact",
        "wslddp's set-up on {pc} is intact, so something else filters: another firewall, a VPN, or client isolation in "
        "the router. Allow inbound TCP {ports} from {remote} there.",
    ),
    "known-firewall": Variant("it is Linux, with ufw or firewalld", "On {pc}, run `{command}`."),
    "linux": Variant(
        "it is another Linux",
        "On {pc}, allow inbound TCP {ports} from {remote}. `sudo nft list ruleset` shows its rules.",
    ),
}
_RESTART_WSL = "On {pc}, run `wsl.exe --shutdown`, and look for a firewall inside the distro."
_NAME = f"{_SETUP} That writes the right line into /etc/hosts."
_ALIAS = "the name is not the PC's own"
_OWN_LINE = {"alias": Variant(_ALIAS, "On {pc}, make `{right} {name}` the only line for that name in /etc/hosts.")}
_INTERFACE = "On {pc}, run `export {variable}={right}`."
_ADVERTISE = f"{_INTERFACE} Or, to last, `wslddp setup {{arguments}}`."
_UNSET = "On {pc}, run `unset {variable}` and `wslddp setup {arguments}`."
_FORWARDED = (
    "The peers reach {pc} at {outer}, through a forward. Give an interface of {pc} that address and name it in "
    "{variable}, or bridge {pc} to the LAN."
)
_SILENT = "it ignores every call"


def _about_names(
    severity: Severity, summary: str, remedy: str, variants: Mapping[str, Variant], needs: Need = "names"
) -> Kind:
    """Make an entry for a fault that `wslddp run` gets around, since it uses no names."""
    return Kind(severity, summary, remedy, layer="names", needs=needs, stops_run=False, variants=variants)


def _about_addresses(summary: str, remedy: str, remedy_before_setup: str) -> Kind:
    """Make an entry for a fault that `wslddp run` gets around by naming the interface, if there is one to name."""
    before_setup = Variant("it is behind NAT and not set up", remedy_before_setup, stops_run=True)
    forwarded = Variant("it is behind a forward that is not wslddp's", _FORWARDED, stops_run=True)
    variants = {"nat-not-set-up": before_setup, "unknown-forward": forwarded}
    return Kind("error", summary, remedy, "addresses", needs="default interface", stops_run=False, variants=variants)


def _about_one_port(severity: Severity, summary: str, remedy: str, variants: Mapping[str, Variant]) -> Kind:
    """Make an entry for a fault that `wslddp run` gets around if another rendezvous port is open."""
    return Kind(severity, summary, remedy, layer="rendezvous", needs="that port", stops_run=False, variants=variants)


KINDS = {
    "incompatible-wslddp": Kind(
        "error",
        "{pc} runs wslddp {theirs}, which cannot talk to {ours}.",
        "On {older}, in a copy of the newer source, run `pipx install --force .`.",
        layer="peers",
        variants={
            "pair": Variant(
                "the two are to be paired",
                "On {older}, in a copy of the newer source, run `pipx install --force .`. Then start `wslddp serve` "
                "on {host} again.",
                "{host} runs wslddp {theirs}, which cannot pair with {ours}.",
            )
        },
    ),
    "peer-unproven": Kind(
        "error",
        "A machine greets as {pc}, but is not the PC that this one is paired with.",
        "If {pc} has lost its keys, as after `wslddp undo`, run `wslddp pair --forget {pc}` here.",
        layer="peers",
    ),
    "peers-disagree": Kind(
        "error",
        "The PCs disagree on who takes part: {reason}.",
        "On every PC, name all the others, each with its own --peer.",
        layer="peers",
    ),
    "peer-left": Kind(
        "error",
        "{pc} left half-way: {reason}.",
        "Read the screen on {pc}, then start the command again on every PC.",
        layer="peers",
    ),
    "duplicate-name": _about_names(
        "warning",
        "More than one PC is named {name}. c10d rendezvous hands out that name, and each takes it for itself.",
        "On {pc}, run `sudo hostnamectl set-hostname NEW_NAME`.",
        {
            "wsl": Variant(
                "it is WSL",
                "On {pc}, put hostname=NEW_NAME under [network] in /etc/wsl.conf, then run `wsl.exe --shutdown`.",
            )
        },
    ),
    "unusable-name": _about_names(
        "warning",
        "The host name is {name}, which no other PC can use for this one. gloo and c10d rendezvous need a real name.",
        f"{_SETUP} That gives the distro a name.",
        {"linux": Variant("it is Linux", "On that PC, run `sudo hostnamectl set-hostname NEW_NAME`.")},
    ),
    "port-in-use": _about_one_port(
        "error",
        "Port {port} is held by {holder}.",
        "If that is a job, wait for it or end it. Otherwise give torchrun and wslddp another port with `--port PORT`.",
        {},
    ),
    "port-ignored": _about_one_port(
        "warning",
        "ignoredPorts in .wslconfig names {ports}, so in mirrored mode no other PC can reach the distro there.",
        "On {pc}, take it out of ignoredPorts in %USERPROFILE%\\.wslconfig, then run `wsl.exe --shutdown`.",
        {},
    ),
    "port-range-exhausted": Kind(
        "error",
        "Too few ports are free in {range}, where the kernel finds ports for gloo and NCCL. Most are held by {holder}.",
        "End that program, which `sudo ss -tanp` shows. In NAT mode, `wslddp setup --range FIRST-LAST` can also widen "
        "the range.",
        layer="kernel-ports",
        variants={
            "nearly": Variant(
                "a small job would still start",
                summary="Few ports are free in {range}: enough for a small job, but not for many GPUs or groups. Most "
                "are held by {holder}.",
            )
        },
    ),
    "peer-name-loopback": _about_names(
        "error", "The name {name} resolves to {address}, so {pc} would dial itself.", _NAME, _OWN_LINE
    ),
    "peer-name-stale": _about_names(
        "error", "The name {name} resolves to {address}, but that PC is at {right}.", _NAME, _OWN_LINE
    ),
    "peer-name-ipv6": _about_names(
        "error", "The name {name} resolves to {address} first, where that PC does not answer.", _NAME, _OWN_LINE
    ),
    "relay-dead-backend": Kind(
        "error",
        "Windows accepts connections on {ports} and forwards them to {target}, where nothing answers.",
        _SETUP,
        layer="rendezvous",
        variants={
            "intact": Variant("it is set up and intact", _RESTART_WSL),
            "kernel-ports": Variant("the kernel chose those ports", layer="kernel-ports"),
            "kernel-ports-intact": Variant("both hold", _RESTART_WSL, layer="kernel-ports"),
        },
    ),
    "other-service": _about_one_port(
        "error",
        "Something that is not this PC's wslddp answers on {ports}.",
        "On {pc}, stop that program or forward. Or give torchrun and wslddp another port with `--port PORT`.",
        {},
    ),
    "rendezvous-port-blocked": _about_one_port(
        "error", "{callers} cannot reach the rendezvous {ports}.", _SETUP, _BLOCKED
    ),
    "wrong-gloo-ifname": _about_addresses("{variable} is '{value}', which {reason}.", _INTERFACE, _UNSET),
    "wrong-nccl-ifname": _about_addresses("{variable} is {value}, which {reason}.", _INTERFACE, _UNSET),
    "gloo-advertises-loopback": _about_addresses(
        "gloo would tell the peers to dial {address}, which is each one's own loopback.", _ADVERTISE, _SETUP
    ),
    "gloo-advertises-nat-address": _about_addresses(
        "gloo would tell the peers to dial {address}, which exists only inside this PC's WSL.", _ADVERTISE, _SETUP
    ),
    "gloo-advertises-wrong-address": _about_addresses(
        "gloo would tell the peers to dial {address} on {interface}, which they cannot reach.", _ADVERTISE, _SETUP
    ),
    "random-port-blocked": Kind(
        "error",
        "gloo and NCCL listen on ports that the kernel picks from {range}, and {reason}.",
        _SETUP,
        layer="kernel-ports",
        variants=_BLOCKED,
    ),
    "ray-ports-blocked": Kind(
        "error",
        "{callers} cannot reach Ray's {ports}.",
        _SETUP,
        layer="rendezvous",
        needs="ray",
        variants=_BLOCKED,
    ),
    "ray-token": Kind(
        "error",
        "{pc} does not have the token of Ray's head, {head}.",
        "On {head}, `ray get-auth-token --generate` prints it. On {pc}, put it in ~/.ray/auth_token.",
        layer="rendezvous",
        needs="ray",
    ),
    "ray-not-set-up": Kind(
        "warning",
        "Ray's ports are not open on this PC.",
        "Run `wslddp setup --for ray`.",
        layer="rendezvous",
        needs="ray",
    ),
    "unresolvable-peer-name": _about_names(
        "warning",
        "The name {name} does not resolve here. c10d rendezvous needs it; static rendezvous by address does not.",
        _NAME,
        {
            **_OWN_LINE,
            "several": Variant(
                "several do not",
                summary="The names of {names} do not resolve. c10d rendezvous needs them; static rendezvous by address "
                "does not.",
            ),
        },
    ),
    "no-store-host": _about_names(
        "warning",
        "{pc} does not take {endpoint} for itself, so c10d rendezvous with that endpoint would start no store.",
        "On {pc}, run `wslddp setup {arguments}`, or add `--rdzv-conf is_host=1` to torchrun.",
        {
            "alias": Variant(
                _ALIAS, "On {pc}, add `{right} {endpoint}` to /etc/hosts, or use its own name on the peers."
            )
        },
    ),
    "dns-silent": _about_names(
        "warning",
        "The DNS server does not answer. torch looks its peers up at every start, and waits each time.",
        "On {pc}, name a server that answers, such as the router, in /etc/resolv.conf.",
        {},
        needs="name server",
    ),
    "peer-not-running": Kind(
        "error",
        "{pc} is there, but in {seconds} s it did not run the same command.",
        "On {pc}, run `{command}`.",
        layer="peers",
        variants={
            "silent": Variant(
                _SILENT,
                summary="{pc} did not answer in {seconds} s. Most likely it has not run the same command: until it "
                "does, a PC in mirrored mode is silent.",
            )
        },
    ),
    "peer-unreachable": Kind(
        "error",
        "{pc} did not answer in {seconds} s. It is off, at another address, not set up, or behind a firewall.",
        "On {pc}, run `wslddp setup {arguments}` if you have not, and then `{command}`.",
        layer="peers",
        variants={
            "silent": Variant(
                _SILENT, summary="If {pc} did run it, then it is not set up, behind a firewall, or at another address."
            )
        },
    ),
    "large-packets-lost": Kind(
        "error",
        "Small packets from {sender} arrive and large ones vanish: the path's MTU is below the adapters'.",
        "On {pc}, run `sudo ip link set {adapter} mtu 1280`.",
        layer="path",
        variants={
            "wsl": Variant(
                "it is WSL",
                "On {pc}, in PowerShell as administrator, run "
                '`netsh interface ipv4 set subinterface "{adapter}" mtu=1280 store=persistent`. '
                "Then run `wsl --shutdown`.",
            )
        },
    ),
    "connection-cut": Kind(
        "error",
        "A transfer from {sender} was cut off after {size}.",
        "Look for a VPN or security product that inspects traffic, on {pc} and on {sender}, or for failing Wi-Fi.",
        layer="path",
    ),
    "slow-link": Kind(
        "warning",
        "Data from {sender} arrives at {measured}, though the adapters run at {speed}.",
        "Try another cable or switch port. Use Ethernet, not Wi-Fi or powerline, on both PCs. If it stays slow, "
        "`wslddp bench train.py` shows what that costs your job, and which option wins it back.",
        layer="path",
        variants={
            "sender-behind-nat": Variant(
                "the sender is behind NAT",
                "On {sender}, in PowerShell as administrator, run "
                "`Disable-NetAdapterLso -Name 'vEthernet (WSL*' -IncludeHidden`. Large Send Offload on WSL's adapter "
                "can do this, and Windows switches it on again when it restarts. Otherwise try another cable or switch "
                "port, and use Ethernet on both PCs.",
            )
        },
    ),
}
