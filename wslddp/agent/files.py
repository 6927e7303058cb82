"""An agent's work on files. One transfer is open at a time, and has one root: a project, or a shared folder."""

from wslddp.agent.messages import FileAnswer, FileRequest
from wslddp.files import frames, leftovers
from wslddp.files.messages import Expect, Give, Take
from wslddp.files.project import owner
from wslddp.files.project.messages import Apply, Claim, Compare
from wslddp.files.project.receiver import Receiver
from wslddp.files.saves.holder import Holder
from wslddp.files.saves.messages import Close, Install, Settle, Survey


class FileWork:
    """Hands each request to the transfer that it belongs to."""

    def __init__(self) -> None:
        self.project = ""
        self.project_names: list[str] = []
        self._open: Receiver | Holder | None = None

    def close(self) -> None:
        if self._open:
            self._open.let_go()
        self._open = None

    def carry_out(self, request: FileRequest, following: frames.Readable) -> FileAnswer:
        match request, self._open:
            case Claim() as claim, _:
                owner.claim(self.project, self.project_names)
                return claim
            case leftovers.Inventory(), _:
                return leftovers.Inventory(leftovers.find(self.project))
            case leftovers.Discard(paths), _:
                return leftovers.Discard(leftovers.discard(self.project, set(paths)))
            case Compare() as compare, _:
                self.close()
                self._open = Receiver(self.project)
                return self._open.compare(compare)
            case Survey() as survey, _:
                self.close()
                self._open = Holder(survey)
                return self._open.survey()
            case Expect() as expect, (Receiver() | Holder()) as transfer:
                return transfer.expect(expect)
            case Give() as give, Holder() as holder:
                return holder.store.give(give)
            case Take() as take, (Receiver() | Holder()) as transfer:
                return transfer.store.take(take, following)
            case Apply() as apply, Receiver() as receiver:
                return receiver.apply(apply)
            case Settle() as settle, Holder() as holder:
                return holder.settle(settle)
            case Install() as install, Holder() as holder:
                return holder.install(install)
            case Close() as close, Holder() as holder:
                self._open = None
                return holder.close(close)
        raise OSError("the connection was lost in between")
