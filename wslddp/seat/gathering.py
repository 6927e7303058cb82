"""The end of a job with --share: bring its results here, or say how to get them later."""

from collections.abc import Callable, Sequence

from wslddp.findings import Finding
from wslddp.group.everywhere import StartedCommand
from wslddp.jobs import attempts
from wslddp.jobs.attempts import Attempts, Ending, Retry
from wslddp.seat.share import Sharing


def _may_pass(errors: Sequence[Finding]) -> bool:
    """Say whether waiting can help, as it does for a lost PC, and not for a full disk."""
    return any(item.code != "share-failed" for item in errors)


def after_a_success(
    sharing: Sharing, retry: Retry, reach_again: Callable[[], Sequence[Finding]], display: attempts.Display
) -> list[Finding]:
    """With --retry, a lost PC is waited for. `reach_again` gives the errors of the PCs that do not answer."""

    def try_again() -> Ending:
        errors = reach_again() or sharing.bring_home()
        return Ending(int(bool(errors)), errors, outlook="unstarted" if _may_pass(errors) else "done")

    try:
        errors = sharing.bring_home()
        if retry.times and _may_pass(errors):
            display.attempt_over()
            display.say("The script has finished, and its results have yet to come here.")
            errors = Attempts(try_again, retry, display).when_it_can_start("They are fetched").findings
    except KeyboardInterrupt:
        display.findings([sharing.left_behind("", "the job was ended before that", is_error=False)])
        raise
    return [sharing.left_behind_by(cause, is_error=True) for cause in errors[:1]]


def after_a_failure(sharing: Sharing, commands: Sequence[StartedCommand]) -> list[Finding]:
    """A PC that is away is not waited for. `commands` are those of the last attempt that has started."""
    if away := [each.member.label for each in commands if each.is_out_of_touch or each.member.failures]:
        return [sharing.left_behind(away[0], f"{away[0]} was lost", is_error=False)]
    return [sharing.left_behind_by(cause, is_error=False) for cause in sharing.bring_home()] if commands else []
