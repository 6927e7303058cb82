"""The codec of --compress int4 and int8, and the size of buckets."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from wslddp.inside.rounding import BLOCK, Blocks, add_up, decode, encode
from wslddp.inside.traffic import TrafficOption

ROOT = Path(__file__).parents[2]
both_widths = pytest.mark.parametrize("bits", [4, 8])


def random_blocks(seed=0):
    """Their sizes range over nearly all of float32."""
    chance = torch.Generator().manual_seed(seed)
    return torch.randn(2000, BLOCK, generator=chance) * torch.logspace(-33, 37, 2000).view(-1, 1)


@both_widths
def test_no_number_is_off_by_more_than_half_a_level(bits):
    blocks = random_blocks()
    rows = encode(blocks, bits)
    level = blocks.abs().amax(1, keepdim=True) / (2 ** (bits - 1) - 1)
    assert (rows.dtype, rows.shape) == (torch.uint8, (2000, 2 + 8 * bits))
    assert ((decode(rows, bits) - blocks).abs() <= 0.503 * level).all()


@both_widths
def test_a_zero_stays_a_zero(bits):
    blocks = random_blocks()
    blocks[:, ::3], blocks[::5] = 0, 0
    assert not add_up([encode(blocks, bits)] * 3, bits)[blocks == 0].any()


@both_widths
def test_decoding_is_exact_so_that_no_gpu_can_round_it_differently(bits):
    rows = encode(random_blocks(), bits)
    scales = rows[:, :2].contiguous().view(torch.bfloat16).double()
    levels = decode(rows, bits).double() / scales
    assert torch.equal(levels, levels.round())


@both_widths
@pytest.mark.parametrize("number", [float("inf"), float("-inf"), float("nan")])
def test_an_overflow_fills_its_own_block_and_no_other(bits, number):
    blocks = random_blocks()[:3]
    wanted = decode(encode(blocks, bits), bits)
    blocks[1, 40] = number
    decoded = decode(encode(blocks, bits), bits)
    assert not decoded[1].isfinite().any()
    assert torch.equal(decoded[::2], wanted[::2])


@pytest.mark.parametrize("multiple", [1, 3])
@pytest.mark.parametrize("sizes", [[128, 64], [1, 64, 70, 0, 3], [5], [64, 1]])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float64])
def test_a_small_gradient_is_not_rounded_away_beside_a_large_one(sizes, multiple, dtype):
    wanted = torch.cat([torch.full([size], 1000.0**-index) for index, size in enumerate(sizes)]).to(dtype)
    gradients = wanted.clone()
    blocks = Blocks(gradients, sizes, multiple)
    rows = encode(blocks.read(), 4)
    gradients.zero_()
    blocks.write(decode(rows, 4))
    assert len(rows) % multiple == 0
    assert torch.allclose(gradients, wanted, rtol=0.01, atol=0)


@pytest.mark.parametrize(
    ("python", "device"),
    [(sys.executable, "cpu"), pytest.param(ROOT / ".tools/cuda/bin/python", "cuda", marks=pytest.mark.heavy)],
    ids=["cpu", "cuda"],
)
def test_it_reads_no_value_and_needs_plain_operations_and_a_few_buckets(python, device):
    output = subprocess.check_output([python, "-m", "tests.jobs.fake_tensors", device], cwd=ROOT)
    seen = json.loads(output)
    plain = "abs add amax bitwise_and cat clamp_min clone copy div mul new_zeros rshift sub to_copy"
    assert set(seen["operations"]) <= set(plain.split())
    assert (seen["device"], seen["most_buckets"] < 4) == (device, True), seen


@pytest.mark.parametrize(
    ("kind", "parameters", "megabits", "megabytes"),
    [
        ("int4", 1.7e6, 230, 1.19),
        ("fp16", 82e6, 230, 4.14),
        ("int4", 82e6, 0, 17.3),
        ("int4", 1e9, 0, 25),
        ("int8", 1e4, 10, 1),
    ],
)
def test_buckets_grow_with_the_model_and_the_link(kind, parameters, megabits, megabytes):
    chosen = TrafficOption(kind).bucket_megabytes(parameters, 4, megabits * 1e6 / 8)
    assert chosen == pytest.approx(megabytes, rel=0.01)
