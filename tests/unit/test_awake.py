"""What `run` warns of, once it has tried to keep WSL running and Windows awake."""

import pytest

from wslddp.windows.awake import Hold, risks

LASTING, WITH_THE_SESSION = Hold(), Hold(outlasts_session=False)


def windows(modern_standby="no", awake="yes", restart_pending="no", on_battery="no", *, outlasts_session=True):
    return Hold([modern_standby, awake, restart_pending, on_battery], outlasts_session)


def found(wsl, on_windows, sleep_seconds=1800, *, has_terminal=False):
    findings = risks("PC", wsl, on_windows, lambda: sleep_seconds, has_terminal=has_terminal)
    return [f"{item.code} {item.variant}".strip() for item in findings]


@pytest.mark.parametrize(
    ("hold", "if_it_sleeps", "if_it_never_does"),
    [
        (windows(), [], []),
        (windows(awake="no"), ["windows-sleeps job"], []),
        (None, ["windows-sleeps job"], []),
        (windows("unknown"), ["windows-sleeps job"], []),
        (windows("yes"), ["modern-standby"], ["modern-standby"]),
        (windows("yes", awake="no"), ["modern-standby refused"], ["modern-standby refused"]),
        (windows(restart_pending="yes"), ["restart-pending"], ["restart-pending"]),
        (windows(on_battery="yes"), ["on-battery"], ["on-battery"]),
    ],
)
def test_the_warning_of_sleep_is_dropped_only_where_the_request_holds(hold, if_it_sleeps, if_it_never_does):
    assert (found(LASTING, hold), found(LASTING, hold, 0)) == (if_it_sleeps, if_it_never_does)


@pytest.mark.parametrize(
    ("wsl", "on_windows", "if_detached"),
    [
        (LASTING, windows(), []),
        (None, windows(), ["wsl-may-stop"]),
        (WITH_THE_SESSION, windows(outlasts_session=False), ["wsl-may-stop with-the-terminal"]),
        (LASTING, windows(outlasts_session=False), ["wsl-may-stop with-the-terminal"]),
    ],
)
def test_only_a_detached_job_needs_holds_that_outlast_its_terminal(wsl, on_windows, if_detached):
    assert (found(wsl, on_windows), found(wsl, on_windows, has_terminal=True)) == (if_detached, [])
