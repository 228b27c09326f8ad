"""The cases of `python -m vkcopy check`, also with Vulkan's least limits and in pieces."""

import numpy as np
import pytest

import vkcopy as vk
from vkcopy.check import cases, oracle
from vkcopy.check.twins import Twin
from vkcopy.core import dtypes

MOVES = ("layouts", "index", "join", "reshape", "channels")
ONE_OF_EACH = [
    name
    for name in cases.CASES
    if name.startswith((*MOVES, "scale")) or name.endswith((" float16", "quantize q8_0 float32"))
]


@pytest.mark.parametrize("name", cases.CASES)
def test_case(name, device):
    cases.run_case(name, device)


@pytest.mark.slow
@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_case_with_minimum_limits(name, minimum_device):
    cases.run_case(name, minimum_device, seed=1)


@pytest.mark.parametrize(
    "name",
    [name for name in cases.CASES if name.startswith(MOVES) and "uint8" in name]
    + ["reshape", "layouts float32 float32", "quantize q5_1 float32", "dequantize q6_K float16"],
)
def test_case_in_pieces(name, tiny_device):
    cases.run_case(name, tiny_device, seed=2)


@pytest.mark.slow
@pytest.mark.parametrize("family", ["strided", "tiled"])
@pytest.mark.parametrize("src", dtypes.castable(), ids=str)
def test_every_pair_in_the_other_families(src, family, device, rng):
    cases.casts(device, rng, src, family)


@pytest.mark.parametrize("family", cases.FAMILIES)
def test_families_reach_their_kernels(family, device, rng):
    dst, src, key = cases.twins_for(device, rng, family, np.ones(9000, "f4"), np.dtype("f2"))
    assert vk.explain(dst.device[key], src.device[key]).kernel == family


def test_a_twin_notices_a_stray_byte(device, rng):
    twin = Twin(device, rng, (5,), np.dtype("u1"))
    beside = vk.as_strided(twin.device, (), (), offset=5)
    beside[...] = int(beside) ^ 1
    with pytest.raises(oracle.Mismatch, match="1 of"):
        twin.verify()
