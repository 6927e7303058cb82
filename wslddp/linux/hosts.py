"""Read /etc/hosts. The boot hook is what writes it, since WSL makes the file anew at every start."""

from collections.abc import Iterator, Mapping

from wslddp.settings import short_name

_OURS = " # wslddp"
_SWITCHED_OFF = "#wslddp# "


def _rows(lines: list[str]) -> Iterator[tuple[str, list[str]]]:
    for line in lines:
        if len(fields := line.partition("#")[0].lower().split()) > 1:
            yield fields[0], fields[1:]


def _lines(data: bytes | None) -> list[str]:
    return (data or b"").decode("utf-8", "replace").split("\n")


def users_addresses(data: bytes | None, name: str) -> list[str]:
    """Look a name up in the file without our edits, so that a peer that has moved is not found at its old place."""
    lines = [line.removeprefix(_SWITCHED_OFF) for line in _lines(data) if not line.endswith(_OURS)]
    return [address for address, names in _rows(lines) if name.lower() in names and ":" not in address]


def is_edited(data: bytes | None) -> bool:
    return any(line.endswith(_OURS) or line.startswith(_SWITCHED_OFF) for line in _lines(data))


def maps_exactly(data: bytes | None, wanted: Mapping[str, str]) -> bool:
    """Say whether our lines map exactly these names to these addresses, and no other line contradicts them."""
    lines = _lines(data)
    pairs = {(short_name(name), address) for name, address in wanted.items()}
    ours = [(name, address) for address, names in _rows([x for x in lines if x.endswith(_OURS)]) for name in names]
    expected = dict(ours)
    return {(short_name(name), address) for name, address in ours} == pairs and all(
        expected.get(name, address) == address for address, names in _rows(lines) for name in names
    )


def has_our_line_for(data: bytes | None, name: str) -> bool:
    """Say whether we have mapped this name. Our line says where the PC was at setup, not where it is."""
    return any(name.lower() in names for _, names in _rows([line for line in _lines(data) if line.endswith(_OURS)]))
