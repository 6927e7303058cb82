"""Pack an installed package into a wheel again. The file that it has come from may be gone, or have changed."""

import base64
import csv
import email
import io
import os
import re
import zipfile
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import BinaryIO, cast

from wslddp.environment.installed import recorded_files
from wslddp.environment.recipe import Package
from wslddp.files.info import sha256_of

_OF_THE_INSTALLER = re.compile(r"[^/]*\.dist-info/(INSTALLER|REQUESTED|RECORD|direct_url\.json|uv_\w+\.json)")
_UP_TO_THE_PREFIX = "../../../"  # from lib/python3.N/site-packages
_STARTS_PYTHON = re.compile(rb"\A#!(/bin/sh\n'''exec'.*\n' '''|.*python.*)")


def _file_name(package: Package, distribution: metadata.Distribution) -> str:
    tags = email.message_from_string(distribution.read_text("WHEEL") or "").get_all("Tag", ["py3-none-any"])
    pythons_abis_and_platforms = zip(*(tag.split("-") for tag in tags), strict=False)
    tag = "-".join(".".join(dict.fromkeys(each)) for each in pythons_abis_and_platforms)
    return f"{package.name.replace('-', '_')}-{package.version}-{tag}.whl"


def _members(distribution: metadata.Distribution, data_folder: str) -> Iterator[tuple[str, Path]]:
    """Give each file's name in the wheel. The installer writes the scripts for entry points anew."""
    generated = {f"bin/{each.name}" for each in distribution.entry_points if each.group.endswith("_scripts")}
    for path, _, _ in recorded_files(distribution):
        full, from_the_prefix = Path(str(distribution.locate_file(path))), path.removeprefix(_UP_TO_THE_PREFIX)
        if _OF_THE_INSTALLER.fullmatch(path) or from_the_prefix.startswith(("/", "../")) or not full.is_file():
            continue
        if path == from_the_prefix:
            yield path, full
        elif not from_the_prefix.startswith("bin/"):
            yield f"{data_folder}/data/{from_the_prefix}", full
        elif from_the_prefix not in generated:
            yield f"{data_folder}/scripts/{from_the_prefix.removeprefix('bin/')}", full


def _row_of_the_record(wheel: zipfile.ZipFile, member: zipfile.ZipInfo) -> tuple[str, str, int]:
    with wheel.open(member) as file:
        digest = sha256_of(cast(BinaryIO, file), member.file_size).digest()
    return member.filename, f"sha256={base64.urlsafe_b64encode(digest).rstrip(b'=').decode()}", member.file_size


def pack(package: Package, distribution: metadata.Distribution, folder: str) -> str:
    """Write a wheel into a folder, and give its name. Raises OSError."""
    name, record = _file_name(package, distribution), io.StringIO()
    info = next(path for path, _, _ in recorded_files(distribution) if re.fullmatch(r"[^/]*\.dist-info/WHEEL", path))
    stem = info.removesuffix(".dist-info/WHEEL")
    with zipfile.ZipFile(os.path.join(folder, name), "w", strict_timestamps=False) as wheel:
        for member, full in _members(distribution, f"{stem}.data"):
            if member.startswith(f"{stem}.data/scripts/"):
                script = _STARTS_PYTHON.sub(b"#!python", full.read_bytes(), count=1)
                wheel.writestr(zipfile.ZipInfo.from_file(full, member, strict_timestamps=False), script)
            else:
                wheel.write(full, member)
        rows = [_row_of_the_record(wheel, member) for member in wheel.infolist()]
        csv.writer(record).writerows([*rows, (f"{stem}.dist-info/RECORD", "", "")])
        wheel.writestr(zipfile.ZipInfo(f"{stem}.dist-info/RECORD"), record.getvalue())
    return name
