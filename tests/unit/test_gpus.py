"""Which GPUs a build of torch has kernels for, and which GPUs are alike in bf16."""

import ast
import subprocess
import sys

import pytest

from tests.unit.test_software import in_run, pcs
from wslddp.checks import checklist
from wslddp.checks.gpus import kernels_for
from wslddp.checks.software import judge
from wslddp.torchrun.process import Gpu

CUDA_12_6 = "sm_50 sm_60 sm_70 sm_75 sm_80 sm_86 sm_90"
CUDA_13 = "sm_75 sm_80 sm_86 sm_90 sm_100 sm_120 compute_120"
GTX_10, RTX_20, RTX_30, RTX_40, RTX_50 = 61, 75, 86, 89, 120
_TORCHS_OWN_TABLE = """
from torch.cuda import DEVICE_REQUIREMENT as table
print([(code, gpu, gpu in table[code]) for code in table for gpu in table])
"""


def pc(architectures, *capabilities):
    devices = tuple(Gpu(f"GPU-{capability}", 2**33, capability) for capability in capabilities)
    return {"gpus": len(devices), "devices": devices, "architectures": architectures}


@pytest.mark.parametrize(
    ("capability", "architectures", "kernels"),
    [
        (GTX_10, CUDA_12_6, "binary"),
        (RTX_40, CUDA_13, "binary"),
        (GTX_10, CUDA_13, "none"),
        (RTX_50, CUDA_12_6, "none"),
        (70, CUDA_13, "none"),  # its generation is there, but only a later member of it
        (RTX_50, f"{CUDA_12_6} compute_90", "ptx"),
        (RTX_30, "compute_86", "ptx"),
        (RTX_30, "sm_90 compute_90", "none"),
        (90, "sm_90a", "binary"),
        (103, "sm_100a", "none"),
        (RTX_50, "sm_90a compute_90a", "none"),
        (103, "sm_100f", "binary"),
        (121, "compute_120f", "ptx"),
        (RTX_50, "sm_100f compute_100f", "none"),
        (87, CUDA_12_6, "none"),
        (87, "sm_80 compute_80", "ptx"),
        (RTX_30, "", "unknown"),
        (None, "gfx90a gfx1100", "unknown"),
        (RTX_50, "sm_90 sm_120x", "unknown"),
        (90, "sm_90 sm_120x", "binary"),
    ],
)
def test_what_a_build_has_for_a_gpu(capability, architectures, kernels):
    assert kernels_for(capability, architectures) == kernels


@pytest.mark.heavy
def test_binaries_fit_where_torch_says_that_they_do():
    table = ast.literal_eval(subprocess.check_output([sys.executable, "-c", _TORCHS_OWN_TABLE], text=True))
    assert [(code, gpu, kernels_for(gpu, f"sm_{code}") == "binary") for code, gpu, _ in table] == table


@pytest.mark.parametrize(
    ("group", "expected"),
    [
        ([pc(CUDA_13, RTX_30), pc(CUDA_13, RTX_50)], []),
        ([pc(CUDA_12_6, GTX_10), pc(CUDA_12_6, RTX_20)], []),
        ([pc(CUDA_13), pc(CUDA_13)], []),
        ([pc(CUDA_12_6, RTX_30), pc(CUDA_12_6, RTX_50, RTX_50)], ["no-kernels B new"]),
        ([pc(CUDA_13, RTX_20, GTX_10), pc(CUDA_13, RTX_20)], ["no-kernels A old"]),
        ([pc("sm_75", RTX_30), pc(CUDA_12_6, GTX_10)], ["no-kernels A old", "mixed-bf16 B"]),  # an upgrade would lose B
        ([pc(CUDA_13, GTX_10), pc(CUDA_13, RTX_50)], ["no-kernels A far-apart", "mixed-bf16 A"]),
        ([pc(CUDA_12_6, GTX_10), pc(CUDA_12_6, RTX_50)], ["no-kernels B far-apart", "mixed-bf16 A"]),
        ([pc("sm_90", RTX_30), pc("sm_90", 90)], ["no-kernels A"]),
        ([pc("sm_86 compute_86", RTX_50), pc(CUDA_13, RTX_30)], ["kernels-not-compiled A"]),
        ([pc(CUDA_13, RTX_20), pc(CUDA_13, RTX_30), pc(CUDA_13, RTX_20)], ["mixed-bf16 A", "mixed-bf16 C"]),
        ([pc(CUDA_13, RTX_30, RTX_20)], ["mixed-bf16 A"]),
        ([pc(CUDA_13, RTX_30), pc("", None)], ["gpus-unchecked B"]),  # as wslddp 0.4.0 describes a PC
        ([pc(CUDA_13, RTX_20), pc("gfx1100", None)], ["gpus-unchecked B"]),
        ([pc(CUDA_13, RTX_30), pc("") | {"gpus": 1}], ["gpus-unchecked B"]),  # torch has only counted them
    ],
)
def test_what_is_found_about_gpus(group, expected):
    for found in (list(judge(pcs(*group))), in_run(pcs(*group))):
        assert [f"{item.code} {item.pc} {item.variant}".strip() for item in found] == expected


@pytest.mark.parametrize(
    ("other", "status"),
    [
        (pc(CUDA_12_6, RTX_40), "passed"),
        (pc(CUDA_12_6, RTX_20), "warning"),
        (pc(CUDA_12_6, RTX_50), "failed"),
        (pc("", None), "not checked"),
    ],
)
def test_verify_claims_only_what_it_knows_and_run_only_warns(other, status):
    software = pcs(pc(CUDA_12_6, RTX_30), other)
    assert checklist.check("versions", judge(software)).status == status
    assert "error" not in [item.severity for item in in_run(software)]
