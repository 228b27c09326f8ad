import gguf
import ml_dtypes
import numpy as np
import pytest
from support import run_python, same

import vkcopy as vk
from vkcopy.check.blocks import dequantized
from vkcopy.core.formats import FORMATS, PLAIN_TYPES

Type = gguf.GGMLQuantizationType
Q8_0 = Type.Q8_0
ENCODABLE = [form for form in FORMATS if form.encodable]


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


@pytest.mark.parametrize("form", ENCODABLE, ids=lambda form: form.name)
@pytest.mark.parametrize("bad", [np.nan, np.inf, -1e9, 1e25])
def test_a_ruined_block_raises_at_the_next_wait(form, bad, values):
    clean = vk.quantize(values[0], form.name).numpy()
    values[0, 5, 40] = bad
    blocks = vk.quantize(vk.asarray(values[0]), form.name)
    if form.name != "mxfp4" or not np.isfinite(bad):  # its scale reaches any float32
        with pytest.raises(ValueError, match="NaN, an infinity"):
            vk.synchronize()
    unchecked = vk.quantize(values[0], form.name, check_finite=False)
    for result in (blocks, unchecked):
        changed = (result.numpy() != clean).reshape(70, -1, form.nbytes).any(axis=2)
        changed[5, 40 // form.length] = False
        assert not changed.any()


@pytest.mark.parametrize("name", ["q2_K", "q3_K", "q4_K", "q6_K", "iq4_nl", "iq4_xs", "tq1_0"])
def test_a_scale_past_float16_raises(name, values):
    with pytest.raises(ValueError, match="past float16"):
        vk.quantize(values[0] * 1e8, name).numpy()


def test_known_blocks():
    assert vk.quantize(np.full(32, 17, "f4"), "q8_0")[:2].view("u2").item() == 0x3049
    assert vk.quantize(np.zeros(32, "f4"), "Q4_0").numpy().tobytes() == b"\x00\x80" + b"\x88" * 16


def test_the_format_table_agrees_with_gguf():
    for form in FORMATS:
        kind = Type[form.name.upper()]
        assert (kind.value, *gguf.GGML_QUANT_SIZES[kind]) == form[1:4]
    theirs = {kind.name.lower() for kind in gguf.quants._type_traits}
    assert theirs <= {form.name.lower() for form in FORMATS} | set(PLAIN_TYPES)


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
        expected = gguf.quants.quantize(values, Type[name.upper()])
    same(vk.quantize(values, name, check_finite=False), expected)


def test_every_tensor_of_a_file_decodes(any_device, values, rng, tmp_path):
    writer = gguf.GGUFWriter(tmp_path / "all.gguf", "test")
    for name in PLAIN_TYPES:
        kind = Type[name.upper()]
        writer.add_tensor(name, gguf.quants.quantize(values, kind), raw_dtype=kind)
    for form in FORMATS:
        blocks = rng.integers(0, 256, (2, 30, 3 * form.nbytes), np.uint8)
        blocks[~np.isfinite(dequantized(blocks, form)).all(axis=-1)] = 0
        writer.add_tensor(form.name, blocks, raw_dtype=Type(form.ggml_type))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    for tensor in gguf.GGUFReader(tmp_path / "all.gguf").tensors:
        expected = gguf.quants.dequantize(tensor.data, tensor.tensor_type)
        same(vk.dequantize(tensor.data, tensor.tensor_type), expected)


@pytest.mark.parametrize("kind", [Type.F32, Type.F16, Type.BF16], ids=lambda kind: kind.name)
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", ml_dtypes.bfloat16])
def test_plain_types(any_device, kind, dtype, values):
    values = (values.astype("f8") * 1.000001).astype(dtype)
    values[0, 0, 0] = 1 + 2.0**-8 + 2.0**-30  # gguf rounds this twice on its way to bfloat16
    expected = gguf.quants.quantize(values, kind)
    same(vk.quantize(vk.asarray(values), kind), expected)
    same(vk.quantize(values, kind, out=np.empty_like(expected, order="F")), expected)

    decoded, raw = gguf.quants.dequantize(expected, kind).astype(dtype), expected.view("u1")
    shifted = vk.asarray(np.append(np.uint8(0), raw))[1:].reshape(raw.shape)
    for stored in (expected, raw, shifted, np.asfortranarray(raw)):
        same(vk.dequantize(stored, kind, dtype), decoded)


def test_gguf_loads_only_for_a_codebook():
    run_python("""
        import sys
        vk.dequantize(vk.quantize(np.ones(256, "f4"), "iq4_xs"), "iq4_xs").numpy()
        assert "gguf" not in sys.modules
        assert not vk.dequantize(np.zeros(66, "u1"), "iq2_xxs").numpy().any()
    """)


def test_a_host_result_raises_at_once():
    with pytest.raises(ValueError, match="NaN"):
        vk.quantize(np.full(32, np.nan, "f4"), "q4_0", out=np.empty(18, "u1"))


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (ValueError, "multiple of the 32", lambda: vk.quantize(np.ones(33, "f4"), "q4_0")),
        (ValueError, "multiple of the 32", lambda: vk.quantize(np.float32(1), "q4_0")),
        (ValueError, "multiple of the 144", lambda: vk.dequantize(np.ones(18, "u1"), "q4_k")),
        (ValueError, "bf16, q4_0, q4_1.*iq3_s", lambda: vk.dequantize(np.ones(18, "u1"), "q9")),
        (ValueError, "iq2_xs only decodes.*nvfp4$", lambda: vk.quantize([1.0] * 256, "IQ2_XS")),
        (ValueError, "multiple of the 4", lambda: vk.dequantize(np.ones(6, "u1"), "f32")),
        (TypeError, "uint8 or float16", lambda: vk.dequantize(np.ones(6, "f4"), "f16")),
        (TypeError, "be float16", lambda: vk.quantize([1.0], "f16", out=np.ones(2, "u1"))),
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
