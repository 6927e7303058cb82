"""Commands in a distro, through wsl.exe."""

from collections.abc import Sequence

from wslddp.transport import Transport


class Wsl(Transport):
    def __init__(self, windows: Transport, distro: str) -> None:
        """An empty `distro` is the default one."""
        self.windows, self.distro = windows, distro
        self.cwd, self.env = windows.cwd, windows.env

    def command(self, argv: Sequence[str], *, root: bool = False) -> list[str]:
        distro = ["-d", self.distro] if self.distro else []
        return self.windows.command(["wsl.exe", *distro, *(["-u", "root"] if root else []), "--exec", *argv])
