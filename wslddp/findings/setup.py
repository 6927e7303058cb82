"""Findings about one PC and its set-up."""

from wslddp.findings.kind import Kind, Variant

KINDS = {
    "bad-usage": Kind("error", "{reason}", "See `{command} --help`."),
    "interrupted": Kind(
        "error",
        "The command was interrupted.",
        "Run it again. Setup and undo go on from here.",
        variants={
            "job": Variant(
                "it is a job", summary="The job was interrupted.", remedy="To go on with it, run the command again."
            ),
            "on-purpose": Variant(
                "you have ended a job; this is then only a note",
                summary="The job was stopped.",
                remedy="To go on with it, run the command again.",
            ),
        },
    ),
    "settings-invalid": Kind(
        "error",
        "The settings file {path} cannot be used: {reason}.",
        "Mend it, or delete it to go back to the settings of the last setup.",
    ),
    "journal-invalid": Kind(
        "error",
        "{path} cannot be wslddp's own: {reason}.",
        "Delete it, and run the command again. What bears our mark is found without it.",
    ),
    "unreadable-log": Kind(
        "error",
        "{path} cannot be read as a log: {reason}.",
        "Save a job's output with `torchrun ... 2>&1 | tee job.log`.",
    ),
    "unsupported-system": Kind(
        "error",
        "This is {system}. PyTorch joins a job of Linux PCs only from Linux or WSL 2.",
        "Use a Linux PC or a Windows PC with WSL 2.",
    ),
    "wsl1": Kind(
        "error",
        "The distro {distro} runs on WSL 1, which has no network of its own.",
        "In PowerShell, run `wsl --set-version {distro} 2`.",
    ),
    "wsl-too-old": Kind("error", "wslddp needs WSL 2.0.9 or later, and {found}.", "In PowerShell, run `wsl --update`."),
    "interop-off": Kind(
        "error",
        "This distro cannot start Windows programs (WSL's interop is off): {reason}.",
        "Remove any enabled=false under [interop] and [automount] in /etc/wsl.conf, then run `wsl --shutdown` in "
        "PowerShell.",
    ),
    "antivirus-blocked": Kind(
        "error",
        "Windows refused to run PowerShell for wslddp: {reason}. An antivirus program or a policy does that.",
        "Find the entry for powershell.exe in the antivirus program's history, allow it, and run the command again. "
        "For Microsoft Defender, that is Protection history in Windows Security.",
    ),
    "docker-desktop": Kind(
        "error",
        "Docker Desktop's containers cannot join a job across PCs. They live in a network of its own, even with "
        "--network=host, and gloo and NCCL would advertise an address in there.",
        "Train in the distro itself. Or switch off Docker Desktop's WSL integration, install Docker Engine "
        "in the distro, and start the container as `wslddp env --for docker` says.",
    ),
    "container-network": Kind(
        "error",
        "This runs in a container that has a network of its own. gloo and NCCL would advertise an address in there, "
        "so publishing ports does not help.",
        "Outside the container, run wslddp setup if you have not. Then give `docker run` the options `{options}`.",
    ),
    "no-sudo": Kind(
        "error",
        "This needs root in Linux, through sudo: {reason}.",
        "Run it in a terminal from an account that may use sudo, or as root (from PowerShell: `wsl -u root`).",
    ),
    "distro-unreachable": Kind(
        "error",
        "The distro {distro} cannot be reached: {reason}.",
        "`wsl -l -v` lists the distros. Name one with --distro.",
    ),
    "not-installed-in-distro": Kind(
        "error",
        "This command has to run inside the distro, and wslddp is not on the PATH of a login shell there.",
        "Open the distro with `wsl`, install wslddp as its README says, and run `pipx ensurepath`.",
    ),
    "other-distro": Kind(
        "error",
        "This PC is set up for {owner}. All distros share one network, so only one is set up at a time.",
        "Work on that one with --distro, or first run `wslddp undo` in it.",
    ),
    "no-answer": Kind(
        "error", "{program} gave no usable answer: {reason}.", "Run the command again with `wslddp --verbose`."
    ),
    "already-running": Kind(
        "error", "Another wslddp is changing this PC.", "Wait until it ends, or answer the question that it shows."
    ),
    "newer-format": Kind("error", "{path} was written by a newer wslddp.", "Upgrade wslddp."),
    "program-missing": Kind("error", "Linux lacks {programs}.", "{install}"),
    "unknown-peer": Kind(
        "error",
        "No address was found for the PC named {peer}.",
        "Check the spelling (`hostname` on that PC prints its name) and that it is on. Or give its address, which "
        "`ipconfig` shows on Windows: `--peer {peer}=ADDRESS`.",
        variants={
            "remote": Variant(
                "it was given to --remote",
                "Check the spelling and that it is on. Or give --remote its address, which `ipconfig` shows there.",
            ),
            "pair": Variant(
                "it was given to pair",
                "Check the spelling and that it is on. Or give its address, which `wslddp serve` shows there.",
            ),
            "adapter": Variant(
                "it answers only on another adapter",
                "Give its address on that network, which `ipconfig` shows there: `--peer {peer}=ADDRESS`.",
                "{peer} was found at {address}, but not on the network of '{adapter}'.",
            ),
        },
    ),
    "peer-is-this-pc": Kind(
        "error",
        "The peer {peer} is this PC.",
        "Give --peer the other PC. If two PCs have one name, rename one of them first.",
    ),
    "no-network": Kind("error", "This PC is on no network.", "Connect it to the network that the other PCs are on."),
    "network-identifying": Kind(
        "error",
        "Windows is still identifying the network on '{adapter}'.",
        "Wait until Windows shows the network's name, then run the command again.",
    ),
    "unknown-interface": Kind("error", "No connected adapter is named {name}.", "Give --interface one of {names}."),
    "mode-unavailable": Kind("error", "{mode} mode is not possible here: {reason}.", "{fix}"),
    "config-unsafe": Kind(
        "error", "{path} cannot be edited safely: {reason}.", "Mend that line, then run the command again."
    ),
    "public-network": Kind(
        "error",
        "No peer is named, so all of {subnet} would be admitted, and Windows calls the network '{network}' Public.",
        "Name the other PCs with `--peer NAME`. If you trust everyone on this network, add `--allow-subnet`.",
    ),
    "open-needs-peers": Kind(
        "error",
        "Port {port} would be open to the whole network, since no peer is named.",
        "Name the PCs that may reach it with `--peer NAME`.",
        variants={"serve": Variant("it is serve's", "Name the PC that will use this one: `wslddp serve --peer NAME`.")},
    ),
    "port-conflict": Kind("error", "Port {port} cannot be used: {reason}.", "{fix}"),
    "not-confirmed": Kind(
        "error",
        "The plan was not confirmed, so it was not carried out.",
        "Answer y, or add --yes.",
        variants={
            "bench": Variant("bench has asked", summary="That was not confirmed, so the script has not run."),
            "serve": Variant("serve has asked", summary="That was not confirmed, so this PC is not lent."),
            "pair": Variant("pair has asked", summary="That was not confirmed, so the pairings are as they were."),
        },
    ),
    "uac-declined": Kind(
        "error",
        "The administrator prompt (UAC) was declined, so the plan was not carried out.",
        "Run the command again and answer Yes. The prompt can hide in the taskbar.",
    ),
    "change-failed": Kind(
        "error",
        "A change failed: {reason}.",
        "Remove the cause and run the command again; it goes on from here. `wslddp undo` takes everything back.",
    ),
    "mirrored-failed": Kind(
        "warning",
        "WSL was asked for mirrored mode and {outcome}. wslddp uses NAT mode from here on.",
        "`wsl` prints the reason when it starts. To try again, run `wslddp setup --mode mirrored`.",
    ),
    "restart-needed": Kind(
        "warning",
        "WSL must restart to switch to {mode} mode. That ends every distro, and Docker Desktop's too.",
        "Save your work and run `wsl.exe --shutdown`. Then open the distro and run `wslddp setup` again.",
    ),
    "not-set-up": Kind("error", "This PC is not set up.", "Run `wslddp setup --peer NAME`, naming the other PC."),
    "peer-moved": Kind(
        "error",
        "{peer} has moved from {old} to {new}, which is not admitted yet.",
        "Run `wslddp setup` to admit the new address.",
    ),
    "drift": Kind(
        "error",
        "The set-up is not as it should be. To do: {changes}.",
        "Run `wslddp setup`.",
        variants={"refreshable": Variant("no administrator is needed for it", "Run `wslddp refresh`.")},
    ),
    "firewall-policy": Kind(
        "error",
        "Group Policy makes the firewall ignore local rules on {profile} networks, so ours has no effect.",
        "Ask your administrator to allow inbound TCP {ports} from {remote}.",
    ),
    "firewall-blocks-all": Kind(
        "error",
        "The firewall blocks all incoming connections on {profile} networks, whatever the rules say.",
        "In PowerShell as administrator, run `Set-NetFirewallProfile -Name {profile} -AllowInboundRules True`.",
    ),
    "firewall-block-rule": Kind(
        "error",
        "The firewall rule '{rule}' blocks {ports}, and a block beats our rule.",
        "If you do not need it, run `{command}` in PowerShell as administrator.",
    ),
}

# These never explain a fault that the network's findings describe, so they rank after them.
REMARKS = {
    "away": Kind(
        "warning",
        "This PC is not on the network that was set up ({network}).",
        "Nothing needs doing for jobs on this PC alone. To train on this network, run `wslddp setup --peer NAME`.",
    ),
    "other-firewall": Kind(
        "warning",
        "{product} is installed, and may block what Windows Firewall allows.",
        "If `wslddp verify` finds ports blocked, allow inbound TCP {ports} from {remote} in it.",
    ),
    "linux-firewall": Kind("warning", "{product} is active, and wslddp does not change it.", "Run `{command}`."),
    "firewall-off": Kind(
        "warning",
        "Windows Firewall is off on {profile} networks, so anyone there can reach a job and run code in it.",
        "In PowerShell as administrator, run `Set-NetFirewallProfile -Name {profile} -Enabled True`.",
    ),
    "hyperv-firewall-open": Kind(
        "warning",
        "The Hyper-V firewall lets everything through to WSL, so anyone on the network can reach a job and run code "
        "in it.",
        "wslddp does not need that. In PowerShell as administrator, run `Set-NetFirewallHyperVVMSetting "
        "-Name '{{40E0AC32-46A5-438A-A0B2-2B479E8F2E90}}' -Enabled True -DefaultInboundAction Block`.",
    ),
    "firewall-unread": Kind(
        "warning",
        "Not checked in the firewall: {parts}. Windows refused to show them, or was too slow.",
        "An administrator may see more: run `wslddp status` in a terminal that was opened as administrator.",
        unread="a part of the firewall",
    ),
    "wider-rule": Kind(
        "warning",
        "The firewall rule '{rule}' opens {ports} to more than your peers. Whoever reaches a job can run code in it.",
        "wslddp does not need it. To switch it off, run `{command}` in PowerShell as administrator.",
    ),
    "subnet-admitted": Kind(
        "warning",
        "No peer is named, so every device in {subnet} is admitted. Whoever reaches a job can run code in it.",
        "Run `wslddp setup --peer NAME` to admit only that PC. torchrun's c10d rendezvous needs the name, too.",
    ),
    "peer-off-link": Kind(
        "warning",
        "A peer is outside this PC's network, {subnet}: at {address}.",
        "If that is an address inside WSL, give the one that `ipconfig` shows for that PC's Ethernet or Wi-Fi.",
    ),
    "peer-ambiguous": Kind(
        "warning",
        "{peer} has the addresses {addresses}. wslddp uses {address}.",
        "If `wslddp status` on that PC shows another, run `wslddp setup` with `--peer {peer}=ADDRESS`.",
    ),
    "peer-unnamed": Kind(
        "warning",
        "No name is known for {addresses}. torchrun's c10d rendezvous needs names; static rendezvous does not.",
        "Run `wslddp setup` with each peer's name, as in `--peer NAME={address}`.",
        variants={
            "localhost": Variant(
                "it was given as localhost",
                "localhost always means the PC itself. Run `wslddp setup` on that PC, which names it and prints what "
                "to type here.",
            )
        },
    ),
    "proxy-uses-lan-address": Kind(
        "warning",
        "Your proxy setting names {address}, which inside WSL will mean WSL itself and no longer Windows.",
        "In http_proxy and its relatives, use the gateway address, which `ip route show default` prints.",
    ),
    "journal-lost": Kind(
        "warning",
        "wslddp's journal {path} is missing or damaged. What bears our mark is found without it.",
        "A forward that setup took over, or an earlier networkingMode in .wslconfig, has to be put back by hand.",
    ),
    "job-running": Kind(
        "warning",
        "A job seems to be running on {pc}. Undo takes away the address, ports and names that it uses, which ends it.",
        "To let it finish, answer no, and run `wslddp undo` later.",
    ),
    "left-over": Kind(
        "warning",
        "{path} still has a line that names wslddp. It has been edited, so undo cannot tell that it is ours.",
        "If you do not need that line, delete it.",
    ),
    "windows-sleeps": Kind(
        "warning",
        "Windows goes to sleep after {minutes} minutes without input, which ends a long job.",
        "Run `powercfg.exe /change standby-timeout-ac 0`. Or use `wslddp run`, which keeps Windows awake.",
        variants={
            "job": Variant(
                "`run` could not keep Windows awake", remedy="Run `powercfg.exe /change standby-timeout-ac 0`."
            )
        },
    ),
    "in-container": Kind(
        "info",
        "On {pc}, this runs in a container that shares the PC's network.",
        "`wslddp status` outside the container checks the set-up.",
        unread="the system around the container",
    ),
    "fastest-adapter": Kind(
        "info",
        "'{name}' ({speed}) is the fastest adapter that {pc} shares with its peers, so wslddp uses it.",
        "To use '{other}', name it with --interface.",
    ),
    "service-port": Kind(
        "info",
        "The peers can reach a service on {ports} only if it listens on all addresses, not on 127.0.0.1 alone.",
        "For TensorBoard, that is `--bind_all`.",
        variants={
            "linux": Variant(
                "it is Linux",
                summary="wslddp sets no firewall rule on Linux. Every PC that your own firewall lets in can reach a "
                "service on {ports}, if that listens on all addresses.",
            )
        },
    ),
    "side-effect": Kind("info", "{effect}", ""),
    "refreshed": Kind("info", "The set-up of {pc} had drifted and was refreshed: {changes}.", ""),
}
