"""An agent's work on files. One transfer is open at a time, and has one root: a project, data, results or wheels."""

from wslddp.agent.messages import FileAnswer, FileRequest
from wslddp.environment import kept
from wslddp.environment.installing import Installation
from wslddp.environment.messages import AwaitInstall, BeginInstall, PlanInstall
from wslddp.files import frames, leftovers
from wslddp.files.data.messages import CloseData, CompareData, OpenData, PutData
from wslddp.files.data.receiver import DataReceiver
from wslddp.files.messages import Expect, Give, Take
from wslddp.files.project import owner
from wslddp.files.project.messages import Apply, Claim, Compare
from wslddp.files.project.receiver import Receiver
from wslddp.files.saves.holder import Holder
from wslddp.files.saves.messages import Close, Install, Settle, Survey, TakeSnapshot
from wslddp.files.saves.snapshot import Snapshots
from wslddp.jobs import credentials


class FileWork:
    """Hands each request to the transfer that it belongs to."""

    def __init__(self) -> None:
        self.project = ""
        self.project_names: list[str] = []
        self._open: Receiver | DataReceiver | Holder | Installation | Snapshots | None = None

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
                return leftovers.Inventory([*leftovers.find(self.project), *kept.leftovers()])
            case leftovers.Discard(paths), _:
                return leftovers.Discard([*leftovers.discard(self.project, set(paths)), *kept.discard(set(paths))])
            case Compare() as compare, _:
                self.close()
                self._open = Receiver(self.project)
                return self._open.compare(compare)
            case Survey() as survey, _:
                self.close()
                self._open = Holder(survey)
                return self._open.survey()
            case TakeSnapshot() as snapshot, Snapshots() as snapshots:
                return snapshots.take(snapshot)
            case TakeSnapshot() as snapshot, _:
                self.close()
                self._open = Snapshots()
                return self._open.take(snapshot)
            case Give() as give, Snapshots() as snapshots:
                return snapshots.give(give)
            case OpenData() as opening, _:
                self.close()
                self._open = DataReceiver(opening)
                return self._open.opened()
            case PlanInstall(recipe), _:
                self.close()
                self._open = Installation(recipe, self.project, credentials.for_this_work())
                return self._open.planned()
            case Expect() as expect, (Receiver() | DataReceiver() | Holder() | Installation()) as transfer:
                return transfer.expect(expect)
            case Give() as give, Holder() as holder:
                return holder.store.give(give)
            case Take() as take, (Receiver() | DataReceiver() | Holder() | Installation()) as transfer:
                return transfer.store.take(take, following)
            case Apply() as apply, Receiver() as receiver:
                return receiver.apply(apply)
            case CompareData() as compare_data, DataReceiver() as data:
                return data.compare(compare_data)
            case PutData() as put, DataReceiver() as data:
                return data.put(put)
            case CloseData() as close_data, DataReceiver() as data:
                self._open = None
                return data.close(close_data)
            case BeginInstall() as begin, Installation() as installation:
                return installation.begin(begin)
            case AwaitInstall(), Installation() as installation:
                return installation.progress()
            case Settle() as settle, Holder() as holder:
                return holder.settle(settle)
            case Install() as install, Holder() as holder:
                return holder.install(install)
            case Close() as close, Holder() as holder:
                self._open = None
                return holder.close(close)
        raise OSError("the connection was lost in between")
