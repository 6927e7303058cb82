"""The order of ranks, the saved Pythons, and progress bars from other PCs."""

import pytest

from wslddp.cli.job_lines import JobLines
from wslddp.jobs import variables
from wslddp.settings import Peer, Settings, Wishes, dump, load, parse_peers, parse_pythons, python_for
from wslddp.setup import order


def set_up(own, peers, saved="", first=""):
    [this_pc], wish = parse_peers([own]), order.OrderWish(parse_peers(first.split()))
    ranked, findings = order.for_setup(this_pc, [], parse_peers(peers.split()), parse_peers(saved.split()), wish)
    return " ".join(pc.label for pc in ranked), [item.code for item in findings]


@pytest.mark.parametrize(
    ("own", "peers", "saved", "first", "expected", "moves"),
    [
        ("A=10.0.0.9", "B=10.0.0.10", "", "", "B A", False),
        ("A=10.0.0.9", "B=10.0.0.10", "", "a", "A B", False),
        ("A=10.0.0.7", "B=10.0.0.2", "A=10.0.0.1 B=10.0.0.2", "", "A B", False),
        ("A=10.0.0.2", "B=10.0.0.1", "A=10.0.0.1 B=10.0.0.2", "", "A B", False),
        ("A=10.0.0.2", "B=10.0.0.3 C=10.0.0.1", "A=10.0.0.2 B=10.0.0.3", "", "A B C", False),
        ("A=10.0.0.2", "10.0.0.7", "10.0.0.1 A=10.0.0.2", "", "10.0.0.7 A", False),
        ("A=10.0.0.2", "C=10.0.0.3", "B=10.0.0.1 A=10.0.0.2 C=10.0.0.3", "", "A C", True),
        ("A=10.0.0.1", "B=10.0.0.2", "A=10.0.0.1 B=10.0.0.2", "10.0.0.2", "B A", True),
    ],
)
def test_the_order_that_setup_saves(own, peers, saved, first, expected, moves):
    assert set_up(own, peers, saved, first) == (expected, ["rank-0-moves"] * moves)


def test_the_fewest_options_for_an_order():
    a, b, c = (Peer(name, f"10.0.0.{number}") for number, name in enumerate("ABC", 1))
    assert [order.as_options(each) for each in ([a, b, c], [c, a, b])] == [[], ["--first C"]]


def test_pythons_are_saved_for_all_or_for_one():
    saved = Wishes(pythons=parse_pythons(["~/a/python"])).over(Settings())
    saved = Wishes(pythons=parse_pythons(["LINK=/opt/x=y/python"])).over(saved)
    assert [python_for(saved.python, [name]) for name in ("link", "BOX")] == ["/opt/x=y/python", "~/a/python"]
    assert (load(dump(saved, None), ""), saved.format) == (saved, 2)
    assert Wishes(pythons=parse_pythons(["auto"])).over(saved) == Settings()


@pytest.mark.parametrize("text", ["s3cr et", "1A=s3cr", "=s3cr"])
def test_a_bad_variable_is_not_repeated(text):
    with pytest.raises(ValueError, match="NAME=VALUE") as error:
        variables.parse([text])
    assert "s3cr" not in str(error.value)


@pytest.mark.parametrize("piece", [1, 3, 1000])
@pytest.mark.parametrize(
    ("output", "rows"),
    [
        ("a\r\nb\n", ["a", "b"]),
        ("\r 0%\r50%\r100% \u2588\n", ["100% \u2588"]),
        ("\router 0\n\rinner 0\x1b[A\n\rinner 9\x1b[A\router 1\n", ["outer 1", "inner 9"]),
        ("a\x07b\x1b[2Jc\n", ["a\\x07bc"]),
    ],
)
def test_rows_follow_the_cursor_however_the_output_is_cut(output, rows, piece):
    lines, data = JobLines(), output.encode()
    found = [row for start in range(0, len(data), piece) for row in lines.feed(data[start : start + piece])]
    assert [row.text for row in [*found, *lines.finish()] if not row.is_blank] == rows
