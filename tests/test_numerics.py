"""Known values. The sweeps against NumPy and gguf are in test_conformance.py."""

import ml_dtypes
import numpy as np
import pytest
from support import run_python, same

import vkcopy as vk
from vkcopy.check import oracle
from vkcopy.check.samples import hard_values, random_bits

FP8 = ml_dtypes.float8_e4m3fn
INTEGER_PAIRS = ["u1 i1", "i2 u4", "i4 i2", "u4 i8", "i8 u1", "i8 i8", "u8 i4", "i8 u8", "? u2"]


def test_float16_rounding():
    values = vk.asarray(np.float32([1 + 3 * 2**-11, 1 + 2**-11, 65519, 65520]))
    same(values.astype("f2").view("u2"), np.uint16([0x3C02, 0x3C00, 0x7BFF, 0x7C00]))


def test_scale_rounds_before_the_cast():
    same(vk.scale(np.float32([1.0107421875]), 1.1, dtype="f2").view("u2"), np.uint16([0x3C72]))


def test_nan_stays_nan_in_bfloat16():
    nans = vk.asarray(np.uint32([0x7F800001, 0x7FFFFFFF])).view("f4")
    assert np.isnan(nans.astype(ml_dtypes.bfloat16).numpy()).all()


def test_float8_overflow():
    values = vk.asarray(np.float32([448, 464, 465, -1e4]))
    np.testing.assert_array_equal(values.astype(FP8).astype("f4"), [448, 448, np.nan, np.nan])
    same(values.astype(FP8, saturate=True).astype("f4"), np.float32([448, 448, 448, -448]))


def test_floats_clamp_to_integers():
    values = vk.asarray(np.float32([np.nan, -np.inf, -1.9, 1.9, 3e9]))
    same(values.astype("i4"), np.int32([0, -(2**31), -1, 1, 2**31 - 1]))
    same(values.astype("u1"), np.uint8([0, 0, 0, 1, 255]))


def test_integers_scale_exactly():
    same(vk.scale(np.array([1700000001]), 1, 1, dtype="i8"), np.int64([1700000002]))
    same(vk.scale(np.int64([2**62 + 1]), 3, -1, dtype="i8"), np.int64([2**62 + 1]) * 3 - 1)
    same(vk.scale(np.uint8([200]), 2, 1, dtype="u1"), np.uint8([145]))
    same(vk.scale(np.uint8([200]), 2, 1, dtype="u1", saturate=True), np.uint8([255]))


@pytest.mark.parametrize("saturate", [False, True])
@pytest.mark.parametrize("pair", INTEGER_PAIRS)
def test_integer_factors_of_any_size(pair, saturate, rng):
    src, dst = map(np.dtype, pair.split())
    host = rng.choice(hard_values(src), 600)
    varied = random_bits(rng, (2, 600), np.dtype("i8")) >> rng.integers(0, 64, (2, 600))
    for scale, bias in [(3, -7), (-(2**40) - 1, 2**62), (-1, None), (2, -(2**63)), varied]:
        result = vk.scale(vk.asarray(host), scale, bias, dtype=dst, saturate=saturate)
        same(result, oracle.scaled(host, scale, bias, dst, saturate))


@pytest.mark.parametrize("dtype", ["i4", "u4", "i8", "u8"])
def test_float_factors_keep_the_digits_of_wide_integers(dtype, any_device):
    same(vk.scale(np.int32([1700000001]), 1.0, 1.0, dtype=dtype), np.array([1700000002], dtype))
    same(vk.scale(np.float32([2**24]), 1, 1, dtype=dtype), np.array([2**24 + 1], dtype))


def test_saturate_clamps_integers():
    same(vk.asarray(np.int32([300, -5])).astype("u1", saturate=True), np.uint8([255, 0]))
    for pair in INTEGER_PAIRS:
        src, dst = map(np.dtype, pair.split())
        host = hard_values(src)
        same(vk.astype(host, dst, saturate=True), oracle.cast(host, dst, saturate=True))


def test_rounding_to_nearest_even():
    a = vk.asarray(np.float32([-2.5, -0.5, 0.5, 0.50000006, 1.5, 2.5, 126.6, 127.5, np.nan]))
    copied, assigned = vk.zeros((2, 9), "i1")
    vk.copyto(copied, a, "unsafe", rounding="nearest")
    vk.assign(assigned, np.arange(9), a, rounding="nearest")
    scaled = vk.scale(a, 1, dtype="i1", rounding="nearest")
    for result in (copied, assigned, scaled, a.astype("i1", rounding="nearest")):
        same(result, np.int8([-2, 0, 0, 1, 2, 2, 127, 127, 0]))
    with pytest.raises(ValueError, match="rounding"):
        a.astype("i1", rounding="up")


@pytest.mark.parametrize("pair", ["f2 u1", "f4 i4", "f4 u8", "f8 i2", "f8 u4", "f8 i8"])
def test_rounding_at_every_magnitude(pair):
    src, dst = map(np.dtype, pair.split())
    with np.errstate(over="ignore"):
        ties = (np.ldexp([[1], [-1]], np.arange(66))[..., None] + [-0.5, 0.5, 1.5]).astype(src)
    host = np.append(hard_values(src), ties)
    same(vk.astype(host, dst, rounding="nearest"), oracle.cast(host, dst, rounding="nearest"))
    expected = oracle.scaled(host, 0.5, 1, dst, rounding="nearest")
    same(vk.scale(host, 0.5, 1, dtype=dst, rounding="nearest"), expected)


def test_a_scaled_float8_is_float32():
    a = vk.asarray(np.array([448], FP8))
    same(vk.scale(a, 2), np.float32([896]))
    same(vk.scale(a, 0.5, dtype=FP8), np.array([224], FP8))
    same(vk.scale(a, 0.5, out=a), np.array([224], FP8))


def test_powers_of_two():
    powers = vk.asarray(np.uint8([126, 127, 128])).view("float8_e8m0fnu")
    same(powers.astype("f4"), np.float32([0.5, 1, 2]))
    same(vk.scale(vk.ones(3, "f4"), powers), np.float32([0.5, 1, 2]))
    same(vk.astype(np.float32([0.5, 1, 2]), powers.dtype).view("u1"), np.uint8([126, 127, 128]))


@pytest.mark.parametrize(
    "first_use",
    [
        "vk.ones(2, 'bfloat16')",
        "vk.full(2, 0x38, 'u1').view('float8_e4m3fn')",
        "vk.asarray(np.ones(2, __import__('ml_dtypes').float8_e5m2))",
    ],
)
def test_ml_dtypes_loads_at_its_first_use(first_use):
    run_python(f"""
        import sys
        vk.quantize(vk.asarray(np.ones(32)).astype("f2"), "q4_0").numpy()
        assert "ml_dtypes" not in sys.modules
        assert {first_use}.astype("f4").tolist() == [1, 1]
    """)
