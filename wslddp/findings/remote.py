"""Findings about reaching other PCs over WinRM and SSH."""

from wslddp.findings.kind import Kind, Variant

_THERE = "On {host}, in PowerShell as administrator, run"
_IN_THE_PROFILE = (
    "There, `bash -lxc true` shows the line that it stops at. Put that between `if [ -t 0 ]; then` and `fi`, so that "
    "it runs only at a terminal."
)

# What a PC that is switched off, asleep or restarting looks like.
MAY_BE_OFF = (
    "remote-off",
    "ssh-unreachable",
    "winrm-not-enabled",
    "unknown-peer",
    "peer-unreachable",
    "not-serving",
    "pc-paused",
    "other-machine",
)

KINDS = {
    "password-needed": Kind(
        "error",
        "{account} needs a password, and there is no terminal to ask on.",
        "Set WSLDDP_PASSWORD, or store it with `keyring set wslddp {account}`.",
    ),
    "remote-off": Kind(
        "error",
        "{host} does not answer at {address}. It is probably switched off, asleep or on another network.",
        "Switch it on, and run the command again. If it is on, check its address there with `ipconfig`.",
    ),
    "winrm-not-enabled": Kind(
        "error",
        "WinRM does not answer on {host}. It is not enabled there, or the PC is off.",
        f"{_THERE} `Enable-PSRemoting`. That lets anyone on the network try passwords for its administrators.",
    ),
    "winrm-public-network": Kind(
        "error",
        "If WinRM is enabled on {host}, Windows may call its network Public, which keeps WinRM shut.",
        f"{_THERE} `Enable-PSRemoting -SkipNetworkProfileCheck`, or mark the network Private in Settings.",
    ),
    "winrm-wrong-password": Kind(
        "error",
        "{host} did not accept the password for {user}.",
        "Check the account's name, which `whoami` prints there, and its password.",
    ),
    "winrm-filtered-token": Kind(
        "error",
        "{host} may deny {user} an administrator's rights over the network, as Windows does to local accounts.",
        f"{_THERE} `reg add HKLM\\SOFTWARE\\Microsoft\\Windows\\CurrentVersion\\Policies\\System "
        "/v LocalAccountTokenFilterPolicy /t REG_DWORD /d 1 /f`. The account must be an administrator.",
    ),
    "winrm-pin-only": Kind(
        "error",
        "WinRM needs the password of {user}. A Windows Hello PIN or an empty password does not work.",
        "On {host}, give the account a password in Settings, and sign in with it once. Or use ssh://.",
    ),
    "winrm-certificate": Kind(
        "error",
        "The certificate of {host} was not accepted: {reason}.",
        "Name the file of the authority that signed it in REQUESTS_CA_BUNDLE. Or use winrm://, which encrypts too.",
    ),
    "ssh-unreachable": Kind(
        "error", "ssh did not reach {host}: {reason}.", "Start an OpenSSH server there, and try `ssh {target}`."
    ),
    "ssh-host-key": Kind(
        "error",
        "The host key of {host} is not known, or has changed.",
        "Run `ssh {target}` once, and compare the fingerprint with the one on that PC.",
    ),
    "ssh-denied": Kind(
        "error",
        "{host} accepted none of your ssh keys.",
        "Run `ssh-copy-id {target}`, or `ssh-add` if your key has a passphrase. On Windows, an administrator's "
        "keys go in C:\\ProgramData\\ssh\\administrators_authorized_keys.",
    ),
    "remote-not-admin": Kind(
        "error",
        "The remote account has no administrator's rights, and no one can answer a UAC prompt from here.",
        "Use an administrator's account, or run this command at that PC.",
    ),
    "remote-no-distro": Kind(
        "error",
        "The remote account has no such distro. A distro belongs to the Windows account that installed it.",
        "In --remote, name the account that uses WSL on that PC.",
    ),
    "remote-wsl-unavailable": Kind(
        "error",
        "WSL does not start in a remote session: {reason}.",
        "On that PC, run `wsl --update`. Or run this command at that PC.",
    ),
    "remote-lost": Kind(
        "error",
        "The connection to {host} was lost or timed out: {reason}.",
        "Run the command again. setup and undo read the PC first, so they go on from where they were.",
    ),
    "login-blocked": Kind(
        "error",
        "A login shell in that PC's Linux was still in its profile after {seconds} s, so wslddp did not start.",
        _IN_THE_PROFILE,
        variants={
            "ends": Variant(
                "the profile ends the shell",
                summary="The profile of a login shell in that PC's Linux ends or replaces the shell, so wslddp did "
                "not start.",
            )
        },
    ),
    "remote-not-installed": Kind(
        "error",
        "wslddp is not on the PATH of a login shell in that PC's Linux.",
        "There, in a copy of wslddp's source, run `pipx install .` and `pipx ensurepath`.",
    ),
    "remote-too-old": Kind(
        "error",
        "That PC has wslddp {theirs}, which cannot take part in a command of wslddp {ours}.",
        "There, in a copy of the newer source, run `pipx install --force .`. Its set-up stays as it is.",
    ),
    "remote-is-newer": Kind(
        "error",
        "That PC has wslddp {theirs}, and {this_pc} has only {ours}.",
        "On {this_pc}, in a copy of the newer source, run `pipx install --force .`. Its set-up stays as it is.",
    ),
    "remote-failed": Kind(
        "error",
        "wslddp on {pc} ended with status {status}, so the others were stopped.",
        "Its own output, above, says why.",
    ),
}
