import gguf
import numpy as np
import pytest
from support import same

import vkcopy as vk

Q8_0 = gguf.GGMLQuantizationType.Q8_0


@pytest.fixture
def values(rng):
    return rng.standard_normal((3, 70, 256), np.float32)


def test_host_to_host(any_device, values):
    blocks = np.zeros((3, 70, 272), "u1")
    assert vk.quantize(np.asfortranarray(values), Q8_0, out=blocks) is blocks
    same(blocks, gguf.quants.quantize(values, Q8_0))
    out = np.zeros((256, 70, 3), "f8").T
    same(vk.dequantize(blocks, "q8_0", out=out), gguf.quants.dequantize(blocks, Q8_0).astype("f8"))


def test_other_float_types_pass_through_float32(values):
    wide = values.astype("f8") * 1.000001
    same(vk.quantize(wide, Q8_0), gguf.quants.quantize(wide, Q8_0))


def test_blocks_in_a_mapped_file_at_an_odd_offset(any_device, values, tmp_path):
    blocks = gguf.quants.quantize(values, Q8_0)
    (tmp_path / "model").write_bytes(b"abc" + blocks.tobytes())
    mapped = np.memmap(tmp_path / "model", "u1", "r", 3, blocks.shape)
    same(vk.dequantize(mapped[:, ::2], Q8_0), gguf.quants.dequantize(blocks[:, ::2], Q8_0))


def test_output_over_the_input(values):
    a = vk.asarray(values)
    blocks = vk.quantize(a, Q8_0, out=a.view("u1")[..., :272])
    same(
        vk.dequantize(blocks, Q8_0, out=a),
        gguf.quants.dequantize(gguf.quants.quantize(values, Q8_0), Q8_0),
    )


def test_empty():
    assert vk.quantize(np.zeros((0, 64), "f4"), "q4_0").shape == (0, 36)
    assert vk.dequantize(np.zeros((2, 0), "u1"), "q4_K").shape == (2, 0)


@pytest.mark.parametrize("name", ["q4_0", "q4_1", "q5_0", "q5_1", "q8_0", "iq4_nl", "mxfp4"])
@pytest.mark.parametrize("bad", [np.nan, np.inf, -1e9])
def test_a_ruined_block_raises_at_the_next_wait(name, bad, values):
    clean = vk.quantize(values[0], name).numpy()
    values[0, 5, 40] = bad
    blocks = vk.quantize(vk.asarray(values[0]), name)
    if name != "mxfp4" or not np.isfinite(bad):  # its scale is not a float16
        with pytest.raises(ValueError, match="NaN, an infinity"):
            vk.synchronize()
    unchecked = vk.quantize(values[0], name, check_finite=False)
    for result in (blocks, unchecked):
        changed = (result.numpy() != clean).reshape(70, 8, -1).any(axis=2)
        assert np.argwhere(changed).tolist() == [[5, 1]]


def test_a_host_result_raises_at_once():
    with pytest.raises(ValueError, match="NaN"):
        vk.quantize(np.full(32, np.nan, "f4"), "q4_0", out=np.empty(18, "u1"))


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (ValueError, "multiple of the 32", lambda: vk.quantize(np.ones(33, "f4"), "q4_0")),
        (ValueError, "multiple of the 32", lambda: vk.quantize(np.float32(1), "q4_0")),
        (ValueError, "multiple of the 144", lambda: vk.dequantize(np.ones(18, "u1"), "q4_k")),
        (ValueError, "q4_0, q4_1.*iq4_xs", lambda: vk.dequantize(np.ones(18, "u1"), "q9")),
        (ValueError, "mxfp4$", lambda: vk.quantize(np.ones(256, "f4"), "q4_K")),
        (TypeError, "view", lambda: vk.quantize(np.ones(32, "u2"), "q4_0")),
        (TypeError, "uint8", lambda: vk.dequantize(np.ones(18, "i4"), "q4_0")),
        (TypeError, "floats", lambda: vk.dequantize(np.ones(18, "u1"), "q4_0", "i4")),
        (
            ValueError,
            "shape",
            lambda: vk.quantize(np.ones(32, "f4"), "q4_0", out=np.ones(19, "u1")),
        ),
    ],
)
def test_bad_arguments(error, message, call):
    with pytest.raises(error, match=message):
        call()
