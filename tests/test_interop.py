"""DLPack, the buffer protocol, and behaving as a NumPy user expects."""

import array
import copy
import pickle

import ml_dtypes
import numpy as np
import pytest
from support import same

import vkcopy as vk
from vkcopy.interop import dlpack

NARROW = ["bfloat16", "float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz"]
HOST = np.arange(12, dtype="f4").reshape(3, 4)


class Foreign:
    """A producer that is not NumPy. With `legacy` it predates DLPack 1.0."""

    def __init__(self, values, legacy=False, device=(1, 0)):
        self.values, self.legacy, self.device = values, legacy, device

    def __dlpack__(self, stream=None, **options):
        if self.legacy and options:
            raise TypeError("unexpected keyword")
        return dlpack.export(self.values, options.get("max_version"))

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
    torch = pytest.importorskip("torch")
    tensor = torch.from_numpy(HOST).to(getattr(torch, dtype)).T
    a = vk.from_dlpack(tensor)
    same(a, HOST.astype(dtype).T)
    back, out = torch.from_dlpack(a), torch.zeros(4, 3)
    vk.copyto(out, a)
    assert back.dtype == tensor.dtype
    assert torch.equal(back.float(), tensor.float()) and torch.equal(out, tensor.float())


@pytest.mark.parametrize("dtype", ["float32", *NARROW])
def test_jax(dtype):
    jax = pytest.importorskip("jax")
    same(jax.dlpack.from_dlpack(vk.asarray(HOST.astype(dtype))), HOST.astype(dtype))
    same(vk.asarray(jax.device_put(HOST.astype(dtype), jax.devices("cpu")[0])), HOST.astype(dtype))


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
