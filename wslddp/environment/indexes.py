"""The package indexes that a PC's user has set for uv or pip. uv itself does not read pip's settings."""

import configparser
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import msgspec

_LOGIN = re.compile(r"(?<=://)[^/\s]*@")
_ON_THIS_PC = re.compile(r"localhost|127\..*|::1")


def without_logins(text: str) -> str:
    return _LOGIN.sub("", text)


def _is_for_any_pc(url: str) -> bool:
    with suppress(ValueError):
        return url.startswith(("http://", "https://")) and not _ON_THIS_PC.fullmatch(urlsplit(url).hostname or "::1")
    return False


def _is_there(url: str) -> bool:
    """pip passes over a folder that is missing, where uv fails."""
    return url.startswith(("http://", "https://")) or os.path.isdir(url.removeprefix("file://"))


class Indexes(msgspec.Struct, frozen=True):
    """An address may have a password, so these are never stored or shown."""

    default: str = ""
    extra: tuple[str, ...] = ()
    links: tuple[str, ...] = ()  # pages or folders of wheels

    def before(self, other: "Indexes") -> "Indexes":
        """Join two sets. This one's default index holds, if it has one."""
        extra, links = (dict.fromkeys(each) for each in (self.extra + other.extra, self.links + other.links))
        return Indexes(self.default or other.default, tuple(extra), tuple(links))

    def for_another_pc(self) -> "Indexes":
        extra, links = (tuple(filter(_is_for_any_pc, each)) for each in (self.extra, self.links))
        return Indexes(self.default * _is_for_any_pc(self.default), extra, links)

    @property
    def with_logins(self) -> list[str]:
        """The addresses that have a user or a password, without those."""
        return [without_logins(url) for url in (self.default, *self.extra, *self.links) if _LOGIN.search(url)]

    def variables(self) -> dict[str, str]:
        """Give the variables that set these for uv. On a command line, every user could read them."""
        extra, links = (list(filter(_is_there, each)) for each in (self.extra, self.links))
        values = {"UV_DEFAULT_INDEX": self.default, "UV_INDEX": " ".join(extra), "UV_FIND_LINKS": ",".join(links)}
        return {name: value for name, value in values.items() if value}


class _UvIndex(msgspec.Struct):
    url: str
    default: bool = False
    explicit: bool = False  # it is only for the packages that name it


class _UvSettings(msgspec.Struct, rename="kebab"):
    index: list[_UvIndex] = []
    index_url: str = ""
    extra_index_url: tuple[str, ...] = ()
    find_links: tuple[str, ...] = ()


def from_variables(env: Mapping[str, str]) -> Indexes:
    def words(*names: str) -> tuple[str, ...]:
        return tuple(re.sub(r"\A[\w.-]+=", "", word) for name in names for word in env.get(name, "").split())

    default = words("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL")
    links = (*filter(None, env.get("UV_FIND_LINKS", "").split(",")), *words("PIP_FIND_LINKS"))
    return Indexes("".join(default[:1]), words("UV_INDEX", "UV_EXTRA_INDEX_URL", "PIP_EXTRA_INDEX_URL"), links)


def _of_uv(path: Path) -> Indexes:
    table = msgspec.toml.decode(path.read_text("utf-8-sig"))
    own = table.get("tool", {}).get("uv", {}) if path.name == "pyproject.toml" else table
    settings = msgspec.convert(own, _UvSettings)
    default = next((each.url for each in settings.index if each.default), settings.index_url)
    extra = tuple(each.url for each in settings.index if not (each.default or each.explicit))
    return Indexes(default, extra + settings.extra_index_url, settings.find_links)


def _of_pip(path: Path) -> Indexes:
    parser = configparser.RawConfigParser(strict=False)
    parser.read_string(path.read_text("utf-8-sig"))
    sections = (parser[name] for name in ("global", "install") if name in parser)
    values = {key.replace("_", "-"): value for section in sections for key, value in section.items()}
    extra, links = (tuple(values.get(key, "").split()) for key in ("extra-index-url", "find-links"))
    return Indexes(values.get("index-url", "").strip(), extra, links)


def _files(env: Mapping[str, str], project: str) -> Iterator[Path]:
    """List the files that may name an index, the strongest first."""
    config = Path(env.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    if project:
        yield from (Path(project, "uv.toml"), Path(project, "pyproject.toml"))
    yield from (config / "uv/uv.toml", Path("/etc/uv/uv.toml"))
    if (named := env.get("PIP_CONFIG_FILE")) != os.devnull:
        yield from [Path(named)] if named else []
        yield from (config / "pip/pip.conf", Path.home() / ".pip/pip.conf", Path("/etc/pip.conf"))


def configured(env: Mapping[str, str], project: str = "") -> Indexes:
    """Read this PC's indexes. A file that is missing, or that its own program would refuse, names none."""
    found = from_variables(env)
    for path in _files(env, project):
        with suppress(OSError, ValueError, AttributeError, configparser.Error):
            found = found.before(_of_uv(path) if path.suffix == ".toml" else _of_pip(path))
    return found
