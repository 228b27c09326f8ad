"""The encoders against ggml's own C, and the handling of an importance matrix."""

import ctypes
import platform
import zlib

import ml_dtypes
import numpy as np
import pytest
from support import ROOT, run_python, same

import vkcopy as vk
from bench import ggml_encoder
from vkcopy.check.blocks import CHECKSUMS, fixed_input, without_free_bits
from vkcopy.core.formats import FORMATS, Importance, block_format
from vkcopy.planner import blocks as plans

COLUMNS = 768
ENCODERS = [
    (form.name, weighted)
    for form in FORMATS
    for weighted in (False, True)
    if form.encodable and not (weighted and form.importance is Importance.IGNORED)
]
SEARCHES = [(n, w) for n, w in ENCODERS if w or block_format(n).importance is Importance.BY_BLOCK]


def awkward_rows(rng, rows=24):
    shape = (rows, COLUMNS)

    def normal(run=1):
        return np.repeat(rng.standard_normal((rows, COLUMNS // run)), run, axis=1)

    def sizes(low, high, run):
        return np.repeat(np.exp2(rng.uniform(low, high, (rows, COLUMNS // run))), run, axis=1)

    kinds = [
        normal() * 0.02,
        rng.standard_t(2, shape) * 0.02,
        (normal() * 0.02).astype(ml_dtypes.bfloat16),
        (normal() * sizes(-26, -12, 256)).astype("f2"),
        normal() * sizes(-22, 8, 16),
        normal() * sizes(8, 13, 256),
        np.zeros(shape),
        np.zeros(shape) * normal(),  # zeros of both signs
        normal(256),
        normal(32),
        normal(256) * (1 + rng.integers(0, 4, shape) * sizes(-23, -17, 32)),
        abs(normal()) + sizes(-8, 8, 32),
        -abs(normal()) - sizes(-8, 8, 32),
        normal() * (rng.random(shape) < 0.05),
        rng.integers(-16, 17, shape) / 2,
    ]
    return np.concatenate([each.astype("f4") for each in kinds])


def faint_rows(rng):
    """Each magnitude down to the least subnormal, for whole blocks and for their parts."""
    exponents = np.arange(-150, 0, 0.5)[:, None]
    normal = rng.standard_normal((len(exponents), COLUMNS))
    parts = np.repeat(rng.uniform(-150, 0, (len(exponents), COLUMNS // 32)), 32, axis=1)
    normal[:, :128], normal[:, 128:256] = normal[:, :1], abs(normal[:, 128:256])
    return np.concatenate([normal * np.exp2(exponents), normal * np.exp2(parts)]).astype("f4")


def importances(rng):
    spread = np.exp(rng.standard_normal(COLUMNS)).astype("f4")
    wild = np.clip(spread**5, 1e-12, 1e7) * (rng.random(COLUMNS) < 0.8)
    return [spread, wild, spread * (rng.random(COLUMNS) < 0.06), np.clip(spread * 1e-11, 1e-12, 1)]


def assert_ggml_bytes(values, name, importance=None, actual=None):
    form = block_format(name)
    if actual is None:
        actual = vk.quantize(values, name, importance=importance)
    expected = ggml_encoder.quantize(values, form, importance)
    same(*[without_free_bits(np.asarray(each), form) for each in (actual, expected)])


@pytest.mark.parametrize(("name", "weighted"), ENCODERS)
def test_bytes_equal_ggml(name, weighted, rng):
    for importance in importances(rng) if weighted else [None]:
        assert_ggml_bytes(awkward_rows(rng), name, importance)


@pytest.mark.parametrize(("name", "weighted"), SEARCHES)
def test_searches_hold_at_every_magnitude(name, weighted, rng):
    for importance in importances(rng) if weighted else [None]:
        assert_ggml_bytes(faint_rows(rng), name, importance)


def open_device_that_flushes():
    """A CPU driver's threads inherit x86's flush-to-zero flags, and so do what many GPUs do."""
    libm, environment = ctypes.CDLL("libm.so.6"), (ctypes.c_uint32 * 8)()
    libm.fegetenv(environment)
    for _ in range(2):
        environment[7] ^= 0x8040
        libm.fesetenv(environment)
        vk.ones(4).numpy()


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="sets the flags of x86")
def test_searches_hold_where_subnormals_are_flushed():
    run_python(f"""
        import sys
        sys.path.append("{ROOT}/tests")
        import test_ggml_encoders as tests
        tests.open_device_that_flushes()
        for case in tests.SEARCHES:
            tests.test_searches_hold_at_every_magnitude(*case, np.random.default_rng(1))
    """)


def test_the_conformance_checksums_are_those_of_ggml():
    (values, importance), actual = fixed_input(), {}
    for name, weighted in [*SEARCHES, ("nvfp4", False)]:
        form = block_format(name)
        blocks = ggml_encoder.quantize(values, form, importance if weighted else None)
        actual[name, weighted] = zlib.crc32(without_free_bits(blocks, form).tobytes())
    assert actual == CHECKSUMS


@pytest.mark.parametrize("name", ["q4_K", "q5_0"])
@pytest.mark.parametrize("place", [np.asarray, vk.asarray])
def test_a_row_of_importance_for_each_expert(any_device, name, place, rng):
    values = rng.standard_normal((3, 20, COLUMNS), np.float32)
    importance = rng.random((3, 1, COLUMNS), np.float32)
    for source in (values, vk.asarray(values)):
        blocks = vk.quantize(source, name, importance=place(importance)).numpy()
        for expert in range(3):
            assert_ggml_bytes(values[expert], name, importance[expert, 0], blocks[expert])


@pytest.mark.parametrize("name", ["q6_K", "q4_1"])
@pytest.mark.parametrize(
    "change",
    [
        lambda a: a.astype("f8"),
        lambda a: a.astype(ml_dtypes.bfloat16),
        lambda a: (a * 9).astype("i4"),
        lambda a: vk.asarray(a).T.copy().T,
        lambda a: vk.asarray(a)[::-1, ::-1],
        lambda a: vk.asarray(a.ravel())[1 : COLUMNS + 1],
        lambda a: a[:, :1],
        lambda a: a[0].tolist(),
        lambda a: 2.5,
    ],
)
def test_importance_of_any_type_and_layout(any_device, name, change, rng):
    values = rng.standard_normal((12, COLUMNS), np.float32)
    importance = change(rng.random(values.shape, np.float32))
    blocks = vk.quantize(values, name, importance=importance).numpy()
    for row, weights in enumerate(np.broadcast_to(np.asarray(importance), values.shape)):
        assert_ggml_bytes(values[row : row + 1], name, weights, blocks[row : row + 1])


def test_a_long_row_is_summed_whole_and_in_order(any_device, rng):
    values = rng.standard_t(3, (2, 32 * (2 * plans.MOST_SUMMED_BLOCKS + 5))).astype("f2")
    assert_ggml_bytes(values, "q4_0", rng.random(values.shape[1], np.float32))


def test_output_over_the_importance(rng):
    values, importance = rng.random((2, 1, 8192), np.float32)
    shared = vk.asarray(importance)
    blocks = vk.quantize(values, "q4_K", importance=shared, out=shared.view("u1")[:, -4608:])
    assert_ggml_bytes(values, "q4_K", importance[0], blocks)


def test_a_graph_reads_the_importance_anew(rng):
    values, importance = awkward_rows(rng, 1), importances(rng)[0]
    source, weights = vk.asarray(values), vk.ones(COLUMNS, "f4")
    with vk.record() as graph:
        blocks = vk.quantize(source, "q5_1", importance=weights)
    weights[...] = importance
    graph.replay()
    assert_ggml_bytes(values, "q5_1", importance, blocks)


@pytest.mark.parametrize("name", ["q8_0", "tq2_0", "nvfp4", "f16"])
def test_formats_that_ignore_importance(name, rng):
    values = rng.standard_normal((4, COLUMNS), np.float32)
    same(vk.quantize(values, name, importance=importances(rng)[1]), vk.quantize(values, name))


@pytest.mark.parametrize("bad", [np.nan, np.inf, -1e-3, -1e-42])
@pytest.mark.parametrize("name", ["q3_K", "q4_0"])
def test_bad_importance(name, bad, rng):
    values, importance = rng.random((2, 4, 256), np.float32)
    importance[2, 77] = bad
    out = np.zeros_like(vk.quantize(values, name).numpy())
    with pytest.raises(ValueError, match="importance must be finite and not negative"):
        vk.quantize(values, name, importance=importance, out=out)
    assert not out.any()
    for check in (False, True):
        blocks = vk.quantize(values, name, importance=vk.asarray(importance), check_finite=check)
        with pytest.raises(ValueError, match="negative, infinite or NaN importance"):
            blocks.numpy()


@pytest.mark.parametrize("name", ["q4_K", "q8_0"])
def test_misshapen_importance(name):
    values = np.ones((4, 256), "f4")
    for shape in [(4,), (255,), (3, 256), (2, 4, 256), (0,)]:
        with pytest.raises(ValueError, match=r"importance of shape .* \(4, 256\)"):
            vk.quantize(values, name, importance=np.ones(shape))
    with pytest.raises(TypeError, match="real numbers"):
        vk.quantize(values, name, importance=np.ones(256, complex))


def test_the_benchmark_runs():
    from bench import quantization

    results = list(quantization.host_to_host(None, (8, 256)))
    assert [sorted(times) for _, _, times in results] == [["ggml", "vkcopy"]] * 2
