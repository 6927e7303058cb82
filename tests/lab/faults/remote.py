"""Remote access to a PC, and what can be wrong with it."""

from tests.lab import logon
from tests.lab.firewall import new_rule


def winrm(pc, state="on"):
    """WinRM is: on, filtered-token, denied, or stalls in mid-apply. Its password is 'correct horse'."""
    from tests.lab import winrm as service

    windows = pc.windows
    if not windows.winrm:
        tls = service.prepare(pc)
        logon.listen(windows.network, 5985, lambda plain: service.Connection(plain, None, windows))
        logon.listen(
            windows.network, 5986, lambda plain: service.Connection(tls.wrap_socket(plain, True), None, windows)
        )
        windows.firewall.rules.append(new_rule("host", "WINRM", "WinRM", ["5985-5986"], profile="Domain, Private"))
    windows.winrm = state


def winrm_busy(pc, seconds="2"):
    """WinRM takes this long to open a shell, to start a command and to take input."""
    pc.windows.winrm_delay = float(seconds)


def winrm_hiccup(pc, seconds="999"):
    """WinRM takes this long over the next piece of input, once."""
    pc.windows.next_send_delay = float(seconds)


def sshd(pc, shell="cmd"):
    """An OpenSSH server runs. On Windows its shell is cmd or powershell."""
    logon.start_sshd(pc)
    if pc.windows:
        pc.windows.ssh_shell = shell
        pc.windows.firewall.rules.append(new_rule("host", "OpenSSH", "OpenSSH", ["22"]))


def ssh_client(pc, lacks=""):
    """The user has a key that every PC accepts, and knows their host keys; or lacks 'key' or 'hosts'."""
    folder = pc.distro.disk / "home/student/.ssh"
    folder.mkdir(0o700, exist_ok=True)
    (folder / "id_ed25519").write_bytes(logon.key("stranger" if lacks == "key" else "user").read_bytes())
    (folder / "id_ed25519").chmod(0o600)
    hosts = [
        f"{other.hostname.lower()},{other.port.address} {logon.key(other.hostname).with_suffix('.ssh.pub').read_text()}"
        for other in pc.lan.pcs.values()
    ]
    (folder / "known_hosts").write_text("" if lacks == "hosts" else "".join(hosts))


def sudo_password(pc):
    """sudo wants the password 'correct horse'."""
    pc.distro.sudo_password = "correct horse"


def sudo_rs(pc, language="en"):
    """sudo is sudo-rs, as from Ubuntu 25.10, and speaks en or de."""
    pc.distro.sudo = language


def remote_delay(pc, seconds="1"):
    """Each remote command starts this much later."""
    pc.remote_delay = float(seconds)


def no_remote_wsl(pc):
    """WSL does not start in a remote session."""
    pc.windows.remote_wsl = False


def no_sign_in(pc):
    """After a restart, no one signs in."""
    pc.signs_in = False
