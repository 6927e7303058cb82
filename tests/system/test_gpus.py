"""verify and run on PCs with GPUs. tests/lab/gpu.py says how far those are real."""

import pytest

from tests.lab.api import ROOT
from tests.system.steps import PAIR, first, follow, heavy, released, statuses, verify

PROBE = ROOT / "tests/jobs/probe.py"
CUDA_BUILD = f"--python {ROOT}/.tools/cuda/bin/python"


def test_every_gpu_takes_part_and_is_shown(pair):
    pair.fault("ALPHA", "gpu=2")
    pair.fault("BETA", "gpu")
    report, screen = pair.together(ALPHA="wslddp verify --json --peer BETA", BETA="wslddp verify --peer ALPHA")
    assert (report.codes, report.json["backend"], statuses(report)["nccl"]) == ([], "nccl", "passed"), report
    alpha = report.json["pcs"][0]
    assert (alpha["gpus"], alpha["nccl"], alpha["driver"]) == (2, "2.27.5", "580.97")
    assert alpha["devices"] == [{"name": "NVIDIA Lab GPU", "memory_bytes": 12 << 30, "capability": 86}] * 2
    for words in ("NCCL 2.27.5", "on 3 GPUs", "ALPHA: 2 x NVIDIA Lab GPU (12 GiB); driver 580.97; ", " GiB of RAM"):
        assert words in screen.stdout


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("fault", "code", "variables"),
    [
        ("broken-gpu=1", "gpu-failed", "CUDA_VISIBLE_DEVICES=0"),
        ("gpus-need-sockets", "gpus-cannot-talk", "NCCL_P2P_DISABLE=1 NCCL_SHM_DISABLE=1"),
    ],
)
def test_a_fault_beyond_the_first_gpu(pair, fault, code, variables):
    pair.fault("ALPHA", "gpu")
    pair.fault("BETA", "gpu=2", fault)
    done = verify(pair, *PAIR, options="")
    assert (first(done), done.codes, done.status) == ((code, "BETA"), [code], 1), done
    assert f"`export {variables}`" in done.findings[0]["remedy"]
    assert verify(pair, *PAIR, options="", prefixes={"BETA": follow(pair, done.findings[0])}).codes == []


@pytest.mark.heavy
def test_the_worker_of_a_real_cuda_build_gets_as_far_as_the_driver(pair):
    """torchrun starts CUDA, so a worker that it forked would stop before that, unable to start CUDA again."""
    for name in PAIR:
        pair.fault(name, "gpu")
    done = verify(pair, *PAIR, options=CUDA_BUILD)
    assert done.json["backend"] == "nccl"
    assert done.json["pcs"][0]["nccl"] not in (None, "2.27.5")  # the real library's version, and not the lab's
    has_a_driver = done.status == 0
    assert has_a_driver or all("Found no NVIDIA driver" in finding["evidence"] for finding in done.findings), done


@pytest.mark.heavy
def test_a_real_cuda_build_with_no_gpu_passes_on_gloo(pair):
    done = verify(pair, *PAIR, options=CUDA_BUILD, prefixes=dict.fromkeys(PAIR, "env CUDA_VISIBLE_DEVICES="))
    assert (done.codes, done.json["backend"], statuses(done)["collective"]) == ([], "gloo", "passed"), done


@pytest.mark.parametrize("command", ["verify", heavy("run")])
def test_different_nccl_versions_fail_verify_and_are_the_last_warning_of_run(pair, command):
    pair.fault("ALPHA", "gpu")
    pair.fault("BETA", "gpu", "nccl-version=2.21.5")
    if command == "verify":
        done = verify(pair, *PAIR, options="")
        assert (done.status, first(done), statuses(done)["versions"]) == (
            1,
            ("nccl-version-mismatch", "BETA"),
            "failed",
        )
        return
    done = pair.together(ALPHA=f"wslddp run --peer BETA {PROBE}", BETA=f"wslddp run --peer ALPHA {PROBE}")[0]
    assert done.status == 0, done
    assert "Warning on BETA [nccl-version-mismatch]" in done.stderr
    assert "This PC is node 0.\nIf the job hangs at its start" in done.stderr


@pytest.mark.heavy
def test_intel_beside_amd_and_too_little_ram(lab):
    lab.up(TOWER="win10", BOX="linux")
    lab.fault("TOWER", "cpu=GenuineIntel", "wslconfig=wsl2.memory=2GB", "gpu", "nccl-version=2.21.5")
    lab.fault("BOX", "cpu=AuthenticAMD", "gpu", "nccl-version=2.21.5")
    lab.set_up(TOWER="--peer BOX", BOX=f"--peer TOWER={lab.address('TOWER')}")
    done = verify(lab, "TOWER", "BOX", options="")
    assert (done.status, done.codes) == (0, ["mixed-cpus", "low-memory"]), done
    assert "WSL has only 1.9 GiB of RAM" in done.findings[1]["summary"]


@pytest.mark.heavy
def test_a_gpu_that_torch_has_no_kernels_for(pair):
    pair.fault("ALPHA", "gpu")
    pair.fault("BETA", "gpu=2", "gpu-capability=8.9,6.1")
    done = verify(pair, *PAIR, options="")
    assert (done.status, first(done), done.codes) == (1, ("no-kernels", "BETA"), ["no-kernels", "mixed-bf16"]), done
    assert (statuses(done)["versions"], statuses(done)["nccl"]) == ("failed", "not checked")
    assert verify(pair, *PAIR, options="", prefixes={"BETA": "env CUDA_VISIBLE_DEVICES=0"}).codes == []

    (pair.cwd / "job.py").write_text("")  # a script need not use the GPU, so run only warns
    for done in pair.together(ALPHA="wslddp run --peer BETA job.py", BETA="wslddp run --peer ALPHA job.py"):
        beforehand = done.stderr.partition("Starting on")[0]
        assert done.status == 0, done
        assert "Warning on BETA [no-kernels]" in beforehand and "Warning on BETA [mixed-bf16]" in beforehand, done


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("faults", "code", "versions"),
    [
        (["gpu-capability=7.5"], "mixed-bf16", "warning"),
        (["gpu-capability=12.0", "torch-built-for=sm_86,compute_86"], "kernels-not-compiled", "warning"),
        (["rocm"], "gpus-unchecked", "not checked"),
    ],
)
def test_a_gpu_that_may_work_still_gets_its_all_reduce(pair, faults, code, versions):
    pair.fault("ALPHA", "gpu")
    pair.fault("BETA", "gpu", *faults)
    done = verify(pair, *PAIR, options="")
    assert (done.status, done.codes, first(done)[1]) == (0, [code], "BETA"), done
    assert (statuses(done)["versions"], statuses(done)["nccl"]) == (versions, "passed")


@pytest.mark.heavy
def test_the_last_release_reads_our_gpus_and_its_own_are_not_checked(pair):
    for name in PAIR:
        pair.fault(name, "gpu")
    old = released(pair, "f0dbab7")
    ours, theirs = pair.together(ALPHA="wslddp verify --json --peer BETA", BETA=f"{old} verify --json --peer ALPHA")
    assert (ours.status, ours.codes, theirs.status, theirs.codes) == (0, ["gpus-unchecked"], 0, []), (ours, theirs)
