"""Known values. The sweeps against NumPy and gguf are in test_conformance.py."""

import gguf
import ml_dtypes
import numpy as np
import pytest
from support import run_python, same

import vkcopy as vk
from vkcopy.core.formats import FORMATS

FP8 = ml_dtypes.float8_e4m3fn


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


def test_known_blocks():
    assert vk.quantize(np.full(32, 17, "f4"), "q8_0")[:2].view("u2").item() == 0x3049
    assert vk.quantize(np.zeros(32, "f4"), "Q4_0").numpy().tobytes() == b"\x00\x80" + b"\x88" * 16


def test_the_format_table_agrees_with_gguf():
    for form in FORMATS:
        kind = gguf.GGMLQuantizationType[form.name.upper()]
        assert (kind.value, *gguf.GGML_QUANT_SIZES[kind]) == form[1:4]


@pytest.mark.parametrize("name", ["q4_0", "q4_1", "q5_0", "q5_1", "q8_0", "mxfp4"])
def test_unchecked_blocks_match_gguf_across_the_whole_range(name, rng):
    values = rng.uniform(-1, 1, (4000, 32)) * np.exp2(rng.uniform(-97, 126, (4000, 1)))
    values[:2000] = abs(values[:2000, :1]) * (1 + rng.integers(1, 3000, (2000, 32)) * 2.0**-23)
    values[:500] = 1.01e-30 * (
        1 + rng.integers(0, 1 << 12, (500, 1)) * rng.random((500, 32)) * 2.0**-23
    )
    values[-1, 0] = np.finfo("f4").max
    values = values.astype("f4")
    with np.errstate(all="ignore"):
        expected = gguf.quants.quantize(values, gguf.GGMLQuantizationType[name.upper()])
    same(vk.quantize(values, name, check_finite=False), expected)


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
