"""Which torches, GPUs and processors can form one job."""

import pytest

from wslddp.checks.software import judge
from wslddp.host import container, hardware
from wslddp.jobs.command import Command
from wslddp.node import agreement
from wslddp.torchrun.process import Gpu, Software

GIB = 2**30
WITH_GPU = {"torch": "2.8.0", "gloo": True, "nccl": True, "gpus": 1, "nccl_version": "2.27.3", "memory_bytes": 16 * GIB}
RTX_3060 = Gpu("NVIDIA GeForce RTX 3060", 12 * GIB, 86)
OLD = {"torch": "2.6.0", "nccl_version": "2.21.5"}
INTEL, AMD = {"cpu_vendor": "GenuineIntel"}, {"cpu_vendor": "AuthenticAMD"}


def pcs(*differences):
    def software(difference):
        gpus = {"devices": (RTX_3060,) * difference.get("gpus", 1), "architectures": "sm_86"}
        return Software("python", **WITH_GPU | gpus | difference)

    return [(name, software(each)) for name, each in zip("ABC", differences, strict=False)]


def in_run(software):
    return list(
        agreement.judge(
            [
                (pc, agreement.JobFingerprint.of(Command.parse(["a.py"]), "0" * 16, each, agreement.Project()))
                for pc, each in software
            ]
        )
    )


@pytest.mark.parametrize(
    ("differences", "for_verify", "for_run"),
    [
        ([{}, {}], [], []),
        ([{}, {"nccl_version": "2.27.5"}], ["error nccl-version-mismatch A"], ["warning nccl-version-mismatch A"]),
        ([{}, {"nccl_version": "2.27.5"}, {}], ["error nccl-version-mismatch B"], ["warning nccl-version-mismatch B"]),
        ([{"gpus": 0}, {"gpus": 0, "nccl_version": "2.27.5"}], [], []),
        ([{}, {"nccl_version": ""}], [], []),  # torch would not say
        ([OLD | INTEL, OLD | AMD], ["warning mixed-cpus A"], ["warning mixed-cpus A"]),
        ([OLD | AMD, OLD | AMD], [], []),
        ([INTEL, AMD], [], []),
        ([{}, {"torch": "2.9.0"}], ["error version-mismatch A"], ["warning version-mismatch A"]),
        ([{}, {"torch": "2.4.0"}], ["error version-mismatch B"], ["error version-mismatch B"]),
        ([{}, {"wsl": True, "memory_bytes": 2 * GIB}], ["warning low-memory B"], ["warning low-memory B"]),
        ([{}, {"wsl": True, "memory_bytes": 4 * GIB}], [], []),
        ([{}, {"wsl": True, "memory_bytes": 4 * GIB, "gpus": 2}], ["warning low-memory B"], ["warning low-memory B"]),
    ],
)
def test_what_is_found(differences, for_verify, for_run):
    software = pcs(*differences)
    for found, expected in ((judge(software), for_verify), (in_run(software), for_run)):
        assert [f"{item.severity} {item.code} {item.pc}" for item in found] == expected


@pytest.mark.parametrize(("other", "refused"), [("2.1.2", True), ("2.4.1", True), ("2.5.0", False), ("2.13.0", False)])
def test_run_says_cannot_talk_only_of_versions_that_it_does_not_start(other, refused):
    [mismatch] = in_run(pcs({}, {"torch": other}))
    assert ("cannot talk" in mismatch.summary) == (mismatch.severity == "error") == refused


@pytest.mark.parametrize(
    ("chosen", "numbers"),
    [(None, [0, 1, 2]), ("", []), ("-1", []), ("2, 0", [2, 0]), ("1,7,0", [1]), ("GPU-b", [1]), ("GPU-", [])],
)
def test_visible_gpus_follow_cuda(chosen, numbers, tmp_path, monkeypatch):
    rows = [
        f"echo 'GPU {number}: NVIDIA GeForce RTX 3060 (UUID: GPU-{letter}12)'" for number, letter in enumerate("abc")
    ]
    (tmp_path / "nvidia-smi").write_text("\n".join(["#!/bin/sh", *rows]))
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert hardware.visible_gpus({} if chosen is None else {"CUDA_VISIBLE_DEVICES": chosen}) == numbers


@pytest.mark.parametrize(
    ("interfaces", "own"),
    [("lo eth0", True), ("lo tunl0 sit0 eth0 eth1", True), ("lo eth0 docker0", False), ("lo enp3s0", False)],
)
def test_a_containers_own_network_is_known_by_its_interfaces(interfaces, own):
    assert container.has_own_network(interfaces.split()) == own
