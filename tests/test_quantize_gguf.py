"""examples/quantize_gguf.py, on a small model of experts."""

import sys

import gguf
import numpy as np
import pytest
from gguf import GGMLQuantizationType as Type
from support import run, run_python, same

from bench import ggml_encoder
from vkcopy.core.formats import block_format

SHAPES = {
    "token_embd.weight": (33, 256),
    "blk.0.ffn_up_exps.weight": (3, 5, 512),
    "blk.0.attn_q.weight": (7, 96),
    "blk.0.attn_norm.weight": (250,),
    "position_embd.weight": (4, 256),
}
EMBEDDING, EXPERTS, NARROW, *_ = SHAPES


def write(path, tensors, tokens=("a", "ü")):
    writer = gguf.GGUFWriter(path, "test")
    writer.add_custom_alignment(64)
    writer.add_token_list(tokens)
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q4_K_M)
    for name, (data, kind) in tensors.items():
        writer.add_tensor(name, data, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def write_model(path, values, kind):
    return write(path, {name: (gguf.quants.quantize(a, kind), kind) for name, a in values.items()})


def read(path):
    return {each.name: each for each in gguf.GGUFReader(path).tensors}


def quantize_file(*arguments, **options):
    return run(sys.executable, "examples/quantize_gguf.py", *arguments, **options)


@pytest.fixture
def values(rng):
    """Both 16-bit types hold these exactly."""
    return {name: rng.integers(-99, 99, shape).astype("f4") / 512 for name, shape in SHAPES.items()}


@pytest.mark.parametrize("kind", [Type.F16, Type.BF16], ids=lambda kind: kind.name)
def test_one_type(kind, values, tmp_path):
    source, target = write_model(tmp_path / "in.gguf", values, kind), tmp_path / "out.gguf"
    result = quantize_file(source, target, "--type", "q6_k")
    assert "2 of 5 tensors" in result.stdout and "100%" in result.stderr
    before, after = read(source), read(target)
    for name, shape in SHAPES.items():
        expected = before[name].data
        if name in (EMBEDDING, EXPERTS):
            expected = ggml_encoder.quantize(
                values[name].reshape(-1, shape[-1]), block_format("q6_K")
            )
        same(after[name].shape, before[name].shape)
        same(after[name].data.ravel(), expected.ravel())
    fields = gguf.GGUFReader(target).fields
    assert fields["tokenizer.ggml.tokens"].contents() == ["a", "ü"]
    assert fields["general.file_type"].contents() == gguf.LlamaFileType.MOSTLY_Q6_K


def test_types_from_another_file_with_importance_in_small_runs(values, rng, tmp_path):
    source, target = write_model(tmp_path / "in.gguf", values, Type.F16), tmp_path / "out.gguf"
    kinds = dict(zip(SHAPES, [Type.Q5_K, Type.Q4_K, Type.Q5_0, Type.F32, Type.BF16]))
    zeros = {
        name: np.zeros(gguf.quant_shape_to_byte_shape(SHAPES[name], kind), "u1")
        for name, kind in kinds.items()
    }
    like = write(tmp_path / "like.gguf", {name: (zeros[name], kinds[name]) for name in kinds})
    sums, counts = rng.random((3, 512), np.float32), np.float32([[7], [0], [3]])
    entries = {f"{EXPERTS}.in_sum2": (sums, Type.F32), f"{EXPERTS}.counts": (counts, Type.F32)}
    imatrix = write(tmp_path / "imatrix.gguf", entries)
    arguments = list(map(str, [source, target, "--like", like, "--imatrix", imatrix]))
    run_python(f"""
        import sys
        from examples import quantize_gguf as example
        example.RUN_BYTES, sys.argv[1:] = 2100, {arguments}
        example.main(example.parse_arguments())
    """)
    after = read(target)
    assert {name: each.tensor_type for name, each in after.items()} == kinds
    for expert, weights in enumerate([sums[0] / 7, np.ones(512), sums[2] / 3]):
        expected = ggml_encoder.quantize(values[EXPERTS][expert], block_format("q4_K"), weights)
        same(after[EXPERTS].data[expert], expected)
    same(after[EMBEDDING].data, ggml_encoder.quantize(values[EMBEDDING], block_format("q5_K")))
    for name in list(SHAPES)[2:]:
        same(after[name].data, gguf.quants.quantize(values[name], kinds[name]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--type", "q4_K"], f"{EXPERTS}: quantize met a NaN"),
        (["--type", "iq2_xs"], "only decodes"),
        (["--type", "Q4_K_M"], "use --like"),
        (["--like", "README.md"], "not a whole GGUF"),
    ],
)
def test_a_failed_run_leaves_the_folder_as_it_was(arguments, message, values, tmp_path):
    values[EXPERTS][2, 4, 9] = np.nan
    source, target = write_model(tmp_path / "in.gguf", values, Type.F16), tmp_path / "out.gguf"
    target.write_text("older")
    result = quantize_file(source, target, *arguments, check=False)
    assert result.returncode and message in result.stderr and "Traceback" not in result.stderr
    assert sorted(tmp_path.iterdir()) == [source, target] and target.read_text() == "older"
