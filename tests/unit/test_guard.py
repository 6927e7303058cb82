"""Nothing that another PC sends names, links to, reads or deletes anything outside a transfer's root."""

import hashlib
import os
import random
from contextlib import suppress

import pytest
from msgspec.structs import replace

from tests.unit.folders import Line, write
from tests.unit.sharing import Quiet
from wslddp.files import frames
from wslddp.files.info import FOLDER_DIGEST, LINK_DIGEST, FileInfo
from wslddp.files.leftovers import Discard
from wslddp.files.messages import Expect, Give, Given, Lacking, Piece, Take, Taken
from wslddp.files.project import listing, sender
from wslddp.files.project.messages import Applied, Apply, Compare, Differences, Present
from wslddp.files.root import LeadsOut
from wslddp.files.saves import exchange
from wslddp.files.saves.ledger import File, Ledger, Pruned
from wslddp.files.saves.messages import Holdings, Install, Installed, Settle, Survey, Surveyed
from wslddp.files.saves.newest import SaveCopy
from wslddp.findings import Problem

pytestmark = pytest.mark.usefixtures("no_flushing")
SECRET, PLANTED = b"the secret", b"planted"


def _digest(content):
    return hashlib.sha256(content).digest()


class Scene:
    """A root with links of its own that lead out, and all that lies around it."""

    def __init__(self, top, seed):
        self.top, self.root, self.chance = top, top / "pc/out", random.Random(seed)
        write(top, {"outside/secret": SECRET, "outside/deep/more": "x", "pc/train.py": "1", "pc/out/a/b": "2"})
        write(top, {"pc/out/.git/config": "git's"})
        (self.root / "door").symlink_to(top / "outside")
        (self.root / "a/window").symlink_to("../../../outside/secret")
        self.before = self._surroundings()

    def _surroundings(self):
        paths = [*self.top.glob("outside/**/*"), *self.top.glob("*"), *self.top.glob("pc/*"), self.root / ".git/config"]
        return {
            path: (path.lstat().st_mode, path.is_file() and path.read_bytes())
            for path in paths
            if path.name != ".wslddp"
        }

    def path(self):
        odd = ["..", "..", ".", "", ".git", ".GIT", ".wslddp", "outside", "train.py", f"{self.top}/outside", "a\0"]
        usual = ["a", "a", "b", "door", "window", "secret", "deep", "config"]
        parts = self.chance.choices(usual + odd * (self.chance.random() < 0.2), k=self.chance.randint(1, 3))
        return "/".join(parts).encode()

    def info(self):
        target = self.chance.choice([self.path(), self.path(), b"..", b".", b"../" + self.path()])
        kinds = [("file", 0o777, len(PLANTED), _digest(PLANTED)), ("folder", 0o777, 0, FOLDER_DIGEST)]
        kinds += [("link", 0, 0, LINK_DIGEST + target), ("file", 0o644, len(SECRET), _digest(SECRET))]
        [(kind, mode, size, digest)] = self.chance.choices(kinds, [9, 9, 9, 1])
        return FileInfo(kind, mode, size, digest=digest)

    def files(self):
        return {self.path(): self.info() for _ in range(self.chance.randint(0, 3))}

    def paths(self):
        return list(self.files())

    def check(self):
        assert self._surroundings() == self.before
        for folder, folders, names in os.walk(self.top / "pc"):
            for path in (os.path.join(folder, name) for name in folders + names):
                if not os.path.islink(path):
                    assert not os.stat(path).st_mode & 0o002, path
                    assert os.path.isdir(path) or os.path.getsize(path) != len(SECRET), path
                elif not os.readlink(path).endswith(("/outside", "../outside/secret")) and ".wslddp" not in path:
                    assert f"{os.path.realpath(path)}/".startswith(f"{self.root}/"), path


def _plant(line):
    line.ask(Expect({_digest(PLANTED): len(PLANTED), _digest(SECRET): len(SECRET)}), Lacking)
    line.ask(Take([Piece(_digest(PLANTED), 0, len(PLANTED))]), Taken, [frames.framed(PLANTED)])


def _a_seat_syncs(scene):
    with Line(scene.root) as line:
        answer = line.ask(Compare(files := scene.files()), Differences)
        assert _digest(SECRET) not in [each.digest for each in answer.present]
        _plant(line)
        same = [Present(path, _digest(SECRET), True) for path in files]
        line.ask(Apply(scene.files(), same, scene.paths(), set_aside=True), Applied)


def _a_seat_shares(scene):
    with Line(scene.root.parent) as line:
        line.ask(Survey(bytes(scene.root.parent), b"out", "batch"), Surveyed)
        line.ask(Settle(None), Holdings)
        assert line.ask(Give([Piece(_digest(SECRET), 0, 99)]), Given).data == [b""]
        _plant(line)
        put = {path: File(info, 9) for path, info in scene.files().items()}
        line.ask(Install(put=put, remove=scene.paths(), home=scene.files()), Installed)


def _a_seat_cleans(scene):
    with Line(scene.root.parent) as line:
        paths = [
            bytes(scene.top / "outside"),
            *(bytes(scene.root.parent / ".wslddp") + b"/" + each for each in scene.paths()),
        ]
        assert line.ask(Discard(paths), Discard).paths == []


def _a_remote_answers_a_sync(scene):
    source = sender.Sender(listing.read(str(scene.root)))
    source.pack(delivery := source.plan(Differences(scene.paths(), [], scene.paths(), 0, False, False)))
    assert (
        SECRET
        not in source.give(Give([Piece(info.digest, 0, 99) for info in [*delivery.put.values(), scene.info()]])).data
    )


def _a_remote_has_a_ledger(scene):
    files = {path: File(info, scene.chance.randrange(999)) for path, info in scene.files().items()}
    ledger = Ledger(files=files, pruned=dict.fromkeys(scene.paths(), Pruned(999, True)), to_bring_home=scene.files())

    def remote(request, expected, following=()):
        assert SECRET not in b"".join(following)
        answers = {Surveyed: Surveyed(None, {}), Holdings: Holdings(ledger, 10**9), Installed: Installed([])}
        answers |= {Given: Given([PLANTED] * 9), Taken: Taken()}
        return Lacking(dict.fromkeys(request.sizes, 0)) if expected is Lacking else answers.get(expected, request)

    with Line(scene.root.parent) as line:
        pcs = [exchange.Participant("A", str(scene.root.parent), line.ask), exchange.Participant("B", "", remote)]
        this = exchange.Exchange("out", pcs, 0, "job", Quiet(), SaveCopy(str(scene.root.parent), "out"))
        this.bring_home() if scene.chance.random() < 0.5 else this.before_an_attempt(2)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(
    "act", [_a_seat_syncs, _a_seat_shares, _a_seat_cleans, _a_remote_answers_a_sync, _a_remote_has_a_ledger]
)
def test_random_requests_and_answers_stay_inside(tmp_path, act, seed):
    scene, carried_out = Scene(tmp_path, seed), 0
    for _ in range(25):
        with suppress(OSError, Problem, exchange.ShareFailed):
            act(scene)
            carried_out += 1
        scene.check()
    assert carried_out


def test_an_entry_with_an_absolute_name_in_another_pcs_ledger_is_refused(two, tmp_path, monkeypatch):
    write(tmp_path, {"thesis/chapter": "mine"})
    ask = Line.ask

    def with_that_entry(line, request, expected, following=()):
        answer = ask(line, request, expected, following)
        if expected is Holdings and line.welcome.folder.endswith(b"B"):
            entry = {bytes(tmp_path / "thesis"): File(FileInfo("folder", digest=FOLDER_DIGEST), 9)}
            return replace(answer, ledger=Ledger(files=entry))
        return answer

    monkeypatch.setattr(Line, "ask", with_that_entry)
    with pytest.raises(exchange.ShareFailed) as failure:
        two.share()
    assert (failure.value.cause.pc, "leads out" in failure.value.cause.summary) == ("B", True)
    assert (tmp_path / "thesis/chapter").read_text() == "mine"


@pytest.mark.parametrize("path", [b"../x", b"/tmp/x", b"a/../../x", b".git/config", b".wslddp/record", b""])
def test_a_path_that_leads_out_is_named(tmp_path, path):
    with pytest.raises(LeadsOut, match="leads out of the folder"), Line(tmp_path / "ft") as line:
        line.ask(Compare({path: FileInfo("file")}), Differences)
