"""NCCL's own connection set-up, with the real library and no GPU. tests/lab/nccl says how."""

import re

import pytest

from tests.lab import nccl

pytestmark = pytest.mark.heavy
VERSIONS = ["2.18.1", "2.32.7"]
GPUS = 2
NO_CUMEM = "NCCL_CUMEM_ENABLE=0 NCCL_CUMEM_HOST_ENABLE=0"  # the stand-in needs this, and in WSL setup provides it


def start(lab, version, **variables):
    """A rank for each GPU of each PC that is named, with those variables in its environment."""
    nccl.build_fake_cuda(lab.cwd)
    common = f"env LD_LIBRARY_PATH={lab.cwd} FAKE_GPUS={GPUS} NCCL_DEBUG=INFO"
    places = [(name, gpu) for name in variables for gpu in range(GPUS)]
    return [
        lab.start(
            name, f"{common} {variables[name]} python {nccl.JOB} {nccl.library(version)} {rank} {len(places)} {gpu} ."
        )
        for rank, (name, gpu) in enumerate(places)
    ]


@pytest.mark.parametrize("version", VERSIONS)
def test_nccl_connects_nat_mirrored_and_linux_pcs_after_setup(lab, version):
    lab.up(TOWER="win10", LINK="win11", BOX="linux")
    for name in ("TOWER", "LINK"):
        lab.fault(name, "vpn")
    lab.fault("BOX", "docker", "tunnel")
    lab.set_up(
        TOWER="--peer LINK --peer BOX",
        LINK="--peer TOWER --peer BOX",
        BOX=f"--peer TOWER={lab.address('TOWER')} --peer LINK={lab.address('LINK')}",
    )
    results = [rank.wait(120) for rank in start(lab, version, TOWER="", LINK="", BOX=NO_CUMEM)]
    assert [f"rank {rank} of 6 is connected" in done.stdout for rank, done in enumerate(results)] == [True] * 6, results
    assert f"NCCL version {version}" in results[0].stdout
    chosen = [re.search(r"NET/Socket : Using (.*)", done.stdout)[1].strip() for done in results[::GPUS]]
    assert chosen == ["[0]wslddp0:192.168.1.10<0>", "[0]eth2:192.168.1.11<0>", "[0]eth0:192.168.1.12<0>"]


@pytest.mark.parametrize("version", VERSIONS)
def test_nccl_fails_without_setup(tower, version):
    impatient = f"{NO_CUMEM} NCCL_SOCKET_RETRY_CNT=1"
    on_link = start(tower, version, TOWER=impatient, LINK=impatient)[-1].wait(120)
    assert on_link.status == 1, on_link
    assert "Using [0]eth0:172.20.5.11<0>" in on_link.stdout, on_link  # an address inside WSL
    assert re.search(r"socket\.cc:\d+ .*\n(.*\n)*.*bootstrap\.cc:\d+ ", on_link.stdout), on_link  # its first call fails
