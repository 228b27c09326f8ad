"""DLPack, the buffer protocol, and behaving as a NumPy user expects."""

import array
import copy
import ctypes
import pickle

import jax
import ml_dtypes
import numpy as np
import pytest
import torch
from support import ROOT, run_python, same

import vkcopy as vk
from vkcopy.interop import dlpack

FLOAT8 = [f"float8_{name}" for name in ("e4m3fn", "e5m2", "e4m3fnuz", "e5m2fnuz", "e8m0fnu")]
NARROW = ["bfloat16", *FLOAT8]
HOST = np.arange(12, dtype="f4").reshape(3, 4)


class Foreign:
    """A producer that is not NumPy. With `legacy` it predates DLPack 1.0."""

    def __init__(self, values, legacy=False, device=(1, 0)):
        self.values, self.legacy, self.device = values, legacy, device

    def __dlpack__(self, stream=None, **options):
        if self.legacy and options:
            raise TypeError("unexpected keyword")
        return dlpack.export(self.values, options.get("max_version"), device=self.device)

    def __dlpack_device__(self):
        return self.device


@pytest.mark.parametrize("legacy", [False, True])
@pytest.mark.parametrize("dtype", ["float32", *NARROW])
def test_tensors_go_in_without_a_host_copy(dtype, legacy):
    host = HOST.astype(getattr(ml_dtypes, dtype, dtype)).T
    assert np.shares_memory(dlpack.to_numpy(Foreign(host, legacy)), host)
    same(vk.from_dlpack(Foreign(host, legacy)), host)


def test_numpy_takes_a_copy_out():
    a = vk.asarray(HOST).T
    same(np.from_dlpack(a), HOST.T)
    same(np.from_dlpack(a, device="cpu", copy=True), HOST.T)
    assert a.__dlpack_device__() == (1, 0)


def test_what_would_need_no_copy_is_refused():
    a = vk.asarray(HOST)
    for call in (
        lambda: np.from_dlpack(a, copy=False),
        lambda: a.__dlpack__(dl_device=(2, 0)),
        lambda: vk.from_dlpack(HOST, copy=False),
        lambda: vk.from_dlpack(Foreign(HOST, device=(10, 0))),
    ):
        with pytest.raises(BufferError):
            call()
    with pytest.raises(ValueError, match="copy"):
        np.asarray(a, copy=False)


@pytest.mark.parametrize("dtype", ["float32", *NARROW])
def test_pytorch(dtype):
    tensor = torch.from_numpy(HOST + 1).to(getattr(torch, dtype)).T
    a = vk.from_dlpack(tensor)
    same(a, (HOST + 1).astype(dtype).T)
    back, out = torch.from_dlpack(a), torch.zeros(4, 3)
    vk.copyto(out, a)
    assert back.dtype == tensor.dtype
    assert torch.equal(back.float(), tensor.float()) and torch.equal(out, tensor.float())


@pytest.mark.parametrize("dtype", ["float32", *NARROW])
def test_jax(dtype):
    same(jax.dlpack.from_dlpack(vk.asarray(HOST.astype(dtype))), HOST.astype(dtype))
    theirs = jax.device_put(HOST.astype(dtype), jax.devices("cpu")[0])
    same(dlpack.to_numpy(theirs), HOST.astype(dtype))  # `asarray` could fall back on `__array__`
    same(vk.asarray(theirs), HOST.astype(dtype))


@pytest.mark.parametrize("dtype", FLOAT8)
def test_float8_goes_out_as_version_1_1(dtype):
    capsule = vk.ones(2, dtype).__dlpack__(max_version=(1, 1))
    version = (ctypes.c_uint32 * 2).from_address(dlpack._pointer_of(capsule, b"dltensor_versioned"))
    assert (1, 1) <= tuple(version) < (2, 0)


@pytest.mark.parametrize("stream", [-1, 0, 1])
def test_an_export_to_the_cpu_takes_no_stream(stream):
    with pytest.raises(ValueError, match="stream"):
        vk.ones(2).__dlpack__(stream=stream)


@pytest.mark.parametrize("kind", [3, 11, 13], ids=["CUDA host", "ROCm host", "CUDA managed"])
def test_other_memory_that_the_host_reads(kind):
    same(vk.from_dlpack(Foreign(HOST, device=(kind, 0))), HOST)


def test_arrow():
    import pyarrow

    for values in ([True, False, True], [1, 2, 3], [1.5, None]):
        same(vk.asarray(pyarrow.array(values)[1:]), pyarrow.array(values)[1:])


def test_a_sharded_jax_array():
    program = """
        import jax
        mesh = jax.sharding.Mesh(jax.devices(), "x")
        halves = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec("x"))
        sharded = jax.device_put(np.arange(4), halves)
        assert len(sharded.devices()) == 2
        assert vk.asarray(sharded).tolist() == [0, 1, 2, 3]
    """
    run_python(program, JAX_PLATFORMS="cpu", JAX_NUM_CPU_DEVICES="2")


def test_lazy_signs_are_applied_or_refused():
    conjugate = torch.tensor([1 + 2j, 3 - 4j]).conj()
    same(vk.asarray(conjugate), np.complex64([1 - 2j, 3 + 4j]))
    same(vk.from_dlpack(conjugate.imag), np.float32([-2, 4]))
    same(vk.scale(vk.ones(2, "f4"), conjugate.imag), np.float32([-2, 4]))
    same(vk.concatenate([conjugate.imag, vk.ones(1, "f4")]), np.float32([-2, 4, 1]))
    for dst in (conjugate, conjugate.imag):
        with pytest.raises(ValueError, match="lazy"):
            vk.copyto(dst, 7)
    assert conjugate.tolist() == [1 - 2j, 3 + 4j]


def test_a_pytorch_integer_is_an_index():
    c = vk.zeros((3, 2))
    vk.copyto(c[torch.tensor(1)], 7)
    c[: torch.tensor(1)] = 1
    assert c.tolist() == [[1, 1], [7, 7], [0, 0]]


@pytest.mark.parametrize(
    "expression",
    [
        "vk.asarray(m)",
        "vk.asarray([m, m])",
        "vk.from_dlpack(m)",
        "vk.roll(m, 1)",
        "vk.concatenate([a, m])",
        "np.concatenate([a, m])",
        "vk.copyto(a, m)",
        "vk.copyto(m, a)",
        "vk.scale(a, m)",
        "vk.where(m, a, a)",
        "vk.take(a, m)",
        "vk.repeat(a, m)",
        "vk.full(2, m)",
        "vk.pad(a, m)",
        "vk.pad(a, 1, constant_values=m)",
        "a[m]",
        "a.fill(np.ma.masked)",
        "a.numpy(m)",
    ],
)
def test_a_mask_is_never_dropped(expression):
    names = {"vk": vk, "np": np, "a": vk.asarray([5, 6]), "m": np.ma.array([1, 0], mask=[0, 1])}
    with pytest.raises(TypeError, match=r"filled\(\)"):
        eval(expression, names)


def test_a_masked_array_with_nothing_masked_is_an_array():
    same(vk.roll(np.ma.array([1, 2], mask=[0, 0]), 1), [2, 1])


def test_buffers():
    same(vk.asarray(memoryview(HOST)), HOST)
    same(vk.asarray(array.array("h", [1, -2])), np.int16([1, -2]))


def test_python_protocols():
    a = vk.asarray(HOST)
    assert (len(a), float(a[1, 1]), [row.shape for row in a]) == (3, 5.0, [(4,)] * 3)
    assert 5 in a and 99 not in a and a[0, 2] == 2 and not (a != HOST).any()
    assert repr(a[0]).startswith("Array([0., 1., 2., 3.], shape=(4,), dtype=float32")
    assert repr(vk.empty(10**6)).startswith("Array(shape=(1000000,)")
    for clone in (pickle.loads(pickle.dumps(a.T)), copy.copy(a.T), copy.deepcopy(a.T)):
        assert isinstance(clone, vk.Array) and clone.address != a.address
        same(clone, HOST.T)


def test_a_pickle_from_version_0_1_opens():
    arrays = pickle.loads((ROOT / "tests/data/arrays-0.1.pickle").read_bytes())
    assert list(arrays) == ["float32", "bfloat16", "int64"]
    for dtype, stored in arrays.items():
        assert isinstance(stored, vk.Array)
        same(stored, HOST.astype(dtype).T)
