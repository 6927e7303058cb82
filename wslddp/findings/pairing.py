"""Findings about `wslddp serve`, `wslddp pair` and paired PCs."""

from wslddp.findings.kind import Kind, Variant

_AGAIN = "On {host}, run `wslddp serve --new-code`. Then run `wslddp pair {host}` here."

KINDS = {
    "keys-unreadable": Kind(
        "error",
        "{path} cannot be used: {reason}.",
        "Delete the folder {folder}, and pair the PCs again.",
    ),
    "not-serving": Kind(
        "error",
        "{host} does not answer at {address}. It is off, or `wslddp serve` does not run there.",
        "On {host}, run `wslddp serve`.",
        variants={
            "pair": Variant("it is not paired yet", "On {host}, run `wslddp serve --peer {this_pc}`."),
            "moved": Variant(
                "this PC has a new address",
                "On {host}, run `wslddp setup --add {this_pc}` to admit it, and see that `wslddp serve` runs.",
                "{host} does not answer. This PC has moved from {old} to {new}, which its firewall may not admit yet.",
            ),
        },
    ),
    "pc-paused": Kind(
        "error",
        "The owner of {host} has taken it back until {until}.",
        "Wait until then, or ask for `wslddp serve --unpause` there.",
    ),
    "other-machine": Kind(
        "error",
        "The machine at {address} does not have the key of {host}, so it was sent nothing.",
        "Switch {host} on, and run `wslddp serve` there. If `wslddp undo` has run there, pair again: "
        "`wslddp pair {host}`.",
    ),
    "not-paired": Kind(
        "error",
        "This PC is not paired with {host}.",
        _AGAIN,
        variants={
            "revoked": Variant(
                "that PC has ended the pairing",
                _AGAIN + " Or do without it: `wslddp pair --forget {host}`.",
                "{host} no longer lets this PC in.",
            ),
            "forget": Variant("it was to be forgotten", "`wslddp pair` lists the paired PCs."),
        },
    ),
    "pairing-closed": Kind(
        "error",
        "{host} offers no code. A code works once, for ten minutes and three tries.",
        _AGAIN,
    ),
    "wrong-code": Kind(
        "error",
        "{host} did not accept the code, so nothing is paired.",
        "Compare it with the one on that screen, and try again. If it was right, another machine is in between.",
        variants={
            "unproven": Variant(
                "the other end does not know the code",
                "Check the name or address, and try again with a new code.",
                "The machine at {address} does not know the code, so nothing is paired.",
            )
        },
    ),
    "already-serving": Kind(
        "error",
        "`wslddp serve` runs on this PC already.",
        "Use that one, or end it with Ctrl-C in its terminal.",
    ),
    "needs-its-owner": Kind(
        "error",
        "That may need an administrator's rights on {host}, which pairing does not give.",
        "On {host}, run `{command}`.",
        variants={
            "sudo": Variant(
                "it needs sudo", "On {host}, run `wslddp refresh`.", "That needs root on {host}, and {reason}."
            )
        },
    ),
    "logon-cannot-serve": Kind(
        "error",
        "At logon, wslddp would not be found: it is not on the PATH of the default user's login shell.",
        "As that user, in a copy of wslddp's source, run `pipx install .` and `pipx ensurepath`.",
    ),
    "serve-elevated": Kind(
        "warning",
        "This terminal has an administrator's rights on Windows, so a paired PC would have them too.",
        "Close it and every other administrator's terminal on this distro, and run `wslddp serve` in an ordinary one.",
    ),
    "serve-outdated": Kind(
        "warning",
        "`wslddp serve` on {pc} is still wslddp {running}, although {installed} is installed there.",
        "On {pc}, end it with Ctrl-C when no job runs, and run `wslddp serve`.",
    ),
    "releases-differ": Kind(
        "warning",
        "{pc} serves with wslddp {theirs}, and this PC has {ours}. A job needs the same on both.",
        "On {older}, in a copy of the newer source, run `pipx install --force .`. Then start `wslddp serve` on {pc} "
        "again.",
    ),
    "pairing-replaced": Kind(
        "warning",
        "A PC named {host} is paired already, last at {address}. This one has another key, and takes its place.",
        "That is right if `wslddp undo` has run there. If they are two PCs, give one of them another name.",
    ),
    "lender-stays": Kind(
        "info",
        "This PC can no longer use {pcs}.",
        "`wslddp undo` there takes back what was set up there.",
    ),
}
