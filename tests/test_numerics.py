"""Known values. The sweeps against NumPy and gguf are in test_conformance.py."""

import ml_dtypes
import numpy as np
import pytest
from support import run_python, same

import vkcopy as vk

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
