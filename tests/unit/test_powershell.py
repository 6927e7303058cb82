"""How PowerShell is started, and what is said when it does not start."""

import pytest

from wslddp.findings import Problem
from wslddp.transport import Result
from wslddp.transport.cmd import command_line
from wslddp.windows import powershell


class Failing:
    def __init__(self, outcome):
        self.outcome = outcome

    def run(self, argv, stdin, timeout):
        if isinstance(self.outcome, OSError):
            raise self.outcome
        return Result(1, b"", self.outcome)


def windows_error(number, text):
    error = OSError(22, text)
    error.winerror = number
    return error


@pytest.mark.parametrize(
    ("outcome", "code"),
    [
        (b"/mnt/c/Windows/System32/WindowsPowerShell/v1.0/powershell.exe: Invalid argument\n", "antivirus-blocked"),
        (b"+ FullyQualifiedErrorId : ScriptContainedMaliciousContent\r\n", "antivirus-blocked"),
        (windows_error(225, "The file contains a virus"), "antivirus-blocked"),
        (windows_error(5, "Zugriff verweigert"), "antivirus-blocked"),
        (OSError(8, "Exec format error"), "interop-off"),
        (b"Something else went wrong\r\n", "no-answer"),
    ],
)
def test_why_powershell_did_not_run(outcome, code):
    with pytest.raises(Problem) as raised:
        powershell.call(Failing(outcome))
    assert raised.value.finding.code == code


@pytest.mark.parametrize("word", ['a"b', "%PATH%", "a&b", "a|b", "a^b", "a\\", "a\nb", "é"])
@pytest.mark.parametrize("in_powershell", [False, True])
def test_a_word_that_a_remote_shell_would_read_is_refused(word, in_powershell):
    with pytest.raises(ValueError, match="cannot stand"):
        command_line(["wsl.exe", word], powershell=in_powershell)
