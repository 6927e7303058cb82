"""The code, the exchange of keys under it, the store of keys, and the proofs in a greeting."""

import json
import stat
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from wslddp import __version__, pairs
from wslddp.findings import Problem
from wslddp.lending import code, exchange, key
from wslddp.lending.exchange import BorrowersSide, Identity, LendersSide
from wslddp.pairs import Pair, Pairs
from wslddp.peers.messages import PROTOCOL, Greeting, Incompatible, Invalid
from wslddp.peers.proofs import Proofs, proof
from wslddp.settings import parse_remotes

TOWER, LINK, MIDDLE = (Identity((name,), key.public(key.new())) for name in ("TOWER", "LINK", "MIDDLE"))


@pytest.mark.parametrize("typed", ["012-345", "012345", " 012 345\r\n", "01-23-45"])
def test_a_code_as_people_type_it(typed):
    assert code.parse(typed) == "012345"


@pytest.mark.parametrize("typed", ["", "12345", "1234567", "O12345", "\u0661" * 6])
def test_what_is_no_code(typed):
    with pytest.raises(ValueError, match="6 digits"):
        code.parse(typed)


@pytest.mark.parametrize(("seconds", "is_open"), [(0, True), (599, True), (600, False), (-600, False)])
def test_a_code_lasts_ten_minutes(seconds, is_open):
    offer = code.Offer(iter([1000, 1000 + seconds]).__next__)
    assert offer.is_open == is_open
    assert code.parse(str(offer)) == offer.digits


def test_the_same_code_gives_each_pc_the_others_key_and_one_secret():
    lender = LendersSide(LINK, "123456")
    borrower = BorrowersSide(TOWER, "123456", lender.opening, LINK.key)
    tower, confirmation = lender.finish(borrower.answer)
    link = borrower.finish(confirmation)
    assert (tower.name, tower.key, link.name, link.key) == ("TOWER", TOWER.key, "LINK", LINK.key)
    assert tower.secret == link.secret and len(link.secret) == 32
    assert link.secret.hex() not in lender.opening + borrower.answer + confirmation


@pytest.mark.parametrize(("digits", "seen"), [("123457", LINK), ("123456", MIDDLE)], ids=["wrong code", "in between"])
def test_the_lender_admits_no_one_without_the_code_and_its_own_key(digits, seen):
    lender = LendersSide(LINK, "123456")
    with pytest.raises(Invalid):
        lender.finish(BorrowersSide(TOWER, digits, lender.opening, seen.key).answer)


def test_an_answer_that_is_replayed_or_changed_admits_no_one():
    lender = LendersSide(LINK, "123456")
    answer = BorrowersSide(TOWER, "123456", lender.opening, LINK.key).answer
    with pytest.raises(Invalid):
        LendersSide(LINK, "123456").finish(answer)
    with pytest.raises(Invalid):
        lender.finish(answer.replace(TOWER.key, MIDDLE.key))


def test_a_lender_cannot_confirm_with_the_borrowers_own_words():
    borrower = BorrowersSide(TOWER, "123456", LendersSide(MIDDLE, "000000").opening, MIDDLE.key)
    for confirmation in ("", "\u00e9", json.loads(borrower.answer)["confirmation"]):
        with pytest.raises(Invalid):
            borrower.finish(confirmation)


@pytest.mark.parametrize(
    "changed",
    [
        {"share": "A" * 44},
        {"share": "Qf" + "/" * 42},
        {"share": ""},
        {"borrower": {"names": ["A\nB"], "key": TOWER.key}},
        {"borrower": {"names": ["A"], "key": f"{TOWER.key}\nB"}},
    ],
)
def test_a_malformed_answer_is_only_a_wrong_one(changed):
    lender = LendersSide(LINK, "123456")
    answer = json.loads(BorrowersSide(TOWER, "123456", lender.opening, LINK.key).answer)
    with pytest.raises(Invalid):
        lender.finish(json.dumps(answer | changed))


def test_messages_say_their_release_and_those_of_0_4_are_still_read():
    lender = LendersSide(LINK, "123456")
    opening = json.loads(lender.opening)
    assert (opening.pop("protocol"), opening.pop("version")) == (1, __version__)
    answer = json.loads(BorrowersSide(TOWER, "123456", json.dumps(opening), LINK.key).answer)
    assert (answer.pop("protocol"), answer.pop("version")) == (1, __version__)
    assert lender.finish(json.dumps(answer))[0].name == "TOWER"
    with pytest.raises(Incompatible) as raised:
        BorrowersSide(TOWER, "123456", '{"protocol": 2, "version": "9.0.0", "share": []}', LINK.key)
    assert raised.value.release.version == "9.0.0"


@pytest.mark.parametrize(("took", "sleeps"), [(0.01, 0.49), (0.3, 0.2), (0.6, 0.4)])
def test_how_long_spake2_takes_is_hidden(monkeypatch, took, sleeps):
    slept = []
    monkeypatch.setattr(exchange, "time", SimpleNamespace(monotonic=iter([7, 7 + took]).__next__, sleep=slept.append))
    with pytest.raises(Invalid), exchange.taking_a_fixed_time():
        raise Invalid
    assert slept == [pytest.approx(sleeps)]


def paired(identity, secret=b"shared", address=""):
    return Pair(names=identity.names, key=identity.key, secret=secret, address=address)


@pytest.fixture
def keys(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    return pairs.folder()


def test_keys_are_for_their_owner_alone(keys):
    key.store(own := key.new())
    pairs.change(lambda now: now.with_lender(paired(LINK)).with_borrower(paired(MIDDLE)))
    assert {stat.S_IMODE(path.stat().st_mode) for path in keys.iterdir()} == {0o600}
    assert stat.S_IMODE(keys.stat().st_mode) == 0o700
    assert key.public(key.stored()) == key.public(own)
    assert pairs.load() == Pairs(1, (paired(LINK),), (paired(MIDDLE),))
    assert pairs.known_hosts_file().read_text() == f"LINK {LINK.key}\n"


def test_pairing_again_replaces_the_old_key():
    again = replace(paired(MIDDLE), names=("link",))
    assert Pairs().with_borrower(paired(LINK)).with_borrower(again).borrowers == (again,)
    assert pairs.namesakes([paired(LINK), paired(TOWER)], again.names, again.key) == [paired(LINK)]
    assert pairs.namesakes([paired(LINK)], LINK.names, LINK.key) == []


@pytest.mark.parametrize(
    ("text", "is_meant"), [("192", True), ("192.168.1.11", True), ("192.168.1.12", False), ("19", False), ("", False)]
)
def test_a_numeric_name_is_no_address(text, is_meant):
    assert replace(paired(LINK, address="192.168.1.11"), names=("192",)).is_called(text) == is_meant


def test_a_pc_that_has_moved_can_still_be_forgotten():
    known = Pairs().with_borrower(paired(LINK)).with_borrower(paired(TOWER, b"other"))
    assert known.with_borrower_at(LINK.key, "10.0.0.7").without(paired(LINK)).borrowers == (paired(TOWER, b"other"),)


def test_a_paired_pc_takes_the_place_of_its_remote():
    known = Pairs(lenders=(paired(LINK, address="192.168.1.11"),))
    remotes = parse_remotes(["winrm://anna@link", "ssh://192.168.1.11", "ssh://BOX"])
    assert list(map(str, known.beside(remotes))) == ["ssh://BOX", "paired://LINK"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"", "keys-unreadable"),
        (b"[" * 100_000, "keys-unreadable"),
        (b'{"format": 1, "lenders": [{"names": [], "key": "", "secret": ""}]}', "keys-unreadable"),
        (b'{"format": 2, "lenders": 7}', "newer-format"),
    ],
    ids=["empty", "deep", "no name", "newer"],
)
def test_a_damaged_store_is_named_and_left_alone(keys, content, expected):
    keys.mkdir(parents=True)
    (keys / "pairs.json").write_bytes(content)
    with pytest.raises(Problem) as raised:
        pairs.change(lambda now: now)
    assert raised.value.finding.code == expected
    assert (keys / "pairs.json").read_bytes() == content


def test_a_store_of_format_1_opens(keys):
    keys.mkdir(parents=True)
    (keys / "pairs.json").write_text(
        '{"format": 1, "borrowers": [], "lenders": [{"names": ["LINK"], "key": "k", "secret": "c2hhcmVk", '
        '"address": "192.168.1.11", "own_address": "192.168.1.10", "answers_to_its_name": false}]}'
    )
    [link] = pairs.load().lenders
    assert (link.name, link.secret, link.own_address, link.answers_to_its_name) == (
        "LINK",
        b"shared",
        "192.168.1.10",
        False,
    )


def greeting(name, challenge):
    return Greeting(PROTOCOL, "1", (name,), "0" * 16, "run", challenge=challenge)


def test_a_proof_holds_for_one_greeting_in_one_direction():
    at_tower, at_link, listener = Proofs([paired(LINK)]), Proofs([paired(TOWER)]), greeting("LINK", "aa")
    caller = at_tower.answer(listener, greeting("TOWER", "bb"))
    assert at_link.proven_by(caller.proofs, "caller", listener, caller) == paired(TOWER)
    assert at_link.proven_by(caller.proofs, "caller", greeting("LINK", "cc"), caller) is None
    assert at_link.proven_by(caller.proofs, "caller", listener, replace(caller, addresses=("10.0.0.1",))) is None
    assert at_tower.proven_by(caller.proofs, "listener", listener, caller) is None
    for secret, expected in ((b"shared", paired(LINK)), (b"other", None)):
        reply = proof(paired(TOWER, secret), "listener", listener, caller)
        assert at_tower.proven_by([reply], "listener", listener, caller) == expected


def test_only_a_paired_pcs_name_needs_a_proof():
    proofs = Proofs([paired(LINK), paired(MIDDLE)])
    assert proofs.suffices(None, "BOX") and proofs.suffices(paired(LINK), "link")
    assert not proofs.suffices(None, "BOX", "link.lan") and not proofs.suffices(paired(MIDDLE), "LINK", "MIDDLE")


def test_a_paired_pcs_address_needs_a_proof_too():
    proofs = Proofs([paired(LINK, address="192.168.1.11")])
    assert not proofs.suffices(None, "BOX", address="192.168.1.11")
    assert proofs.suffices(paired(LINK), "LINK", address="192.168.1.11")
    assert proofs.suffices(None, "BOX", address="192.168.1.12")
