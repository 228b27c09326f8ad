"""Sharing with CUDA's libraries. These run where PyTorch has a CUDA GPU."""

import gc
import os

import numpy as np
import pytest
import torch
from support import count_dispatches, same

import vkcopy as vk
from vkcopy.engine import calls
from vkcopy.interop.cuda import driver

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

HOST = np.arange(6 * 40, dtype="f4").reshape(6, 40)
SLOW_CYCLES = 400_000_000


def shared(values, **options):
    array = vk.asarray(values, **options)
    return array, torch.from_dlpack(array.cuda())


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float8_e4m3fn", "bool"])
def test_pytorch_sees_the_same_memory(dtype):
    a = vk.asarray(HOST).astype(dtype)[1:, ::2].T
    tensor = torch.from_dlpack(a.cuda())
    assert (tensor.dtype, tensor.stride()) == (getattr(torch, dtype), (2, 40))
    same(tensor.float().cpu(), a.astype("f4"))
    tensor.copy_(torch.ones(tensor.shape))
    same(a.astype("f4"), np.ones(a.shape, "f4"))
    assert vk.from_dlpack(tensor[3:], copy=False).address == a[3:].address


def test_cupy_and_jax():
    cupy, jax = pytest.importorskip("cupy"), pytest.importorskip("jax")
    a = vk.asarray(HOST)
    for theirs in (cupy.asarray(a.T.cuda()), cupy.from_dlpack(a.T.cuda())):
        theirs += 1
    same(cupy.asarray(a[::-1].cuda()).get(), HOST[::-1] + 2)
    same(jax.dlpack.from_dlpack(a.cuda()) * 2, HOST * 2 + 4)
    out = cupy.zeros((40, 6), "f2")
    vk.copyto(out[::-1].T, jax.numpy.asarray(HOST) + 1)
    same(out.get(), (HOST + 1).T[::-1].astype("f2"))
    same(vk.asarray(out), out.get())


OPERATIONS = [
    "vk.copyto(out, x, scale=x)",
    "vk.copyto(out, 3)",
    "vk.copyto(out, x, where=x > 50)",
    "vk.copyto(out, out.flip(0))",
    "vk.copyto(out[1:], out[:-1])",
    "vk.concatenate([x[:, 9:], x[:, :9]], 1, out=out)",
    "vk.concatenate(list(x.split(2, 1))[::-1], 1, out=out)",
    "vk.take(x, index, 0, out=out)",
    "vk.assign(out, index[:2], x[:2])",
    "vk.put_along_axis(out, index[:, None], -1, 1)",
    "vk.dequantize(vk.quantize(x[:, :32], 'q8_0'), 'q8_0', out=out[:, 8:])",
    "vk.copyto(out, vk.pad(x[1:-1, 1:-1], 1, 'edge'))",
]


@pytest.mark.parametrize("statement", OPERATIONS)
@pytest.mark.parametrize("key", [np.s_[:6, :40], np.s_[::9, 1:121:3], np.s_[2:8, 7:47]], ids=str)
@pytest.mark.parametrize("lent", [False, True])
def test_tensors_as_operands(statement, key, lent):
    def result(move):
        whole = move(torch.arange(54.0 * 130).reshape(54, 130))
        x, index = move(torch.from_numpy(HOST)), move(torch.tensor([5, 0, 1, 1, 2, 3]))
        exec(statement, {"vk": vk, "out": whole[key], "x": x, "index": index})
        return whole.cpu()

    same(result(lambda t: shared(t)[1] if lent else t.cuda()), result(torch.clone))


def test_another_device_on_the_same_gpu_needs_no_host(monkeypatch):
    with vk.Device() as device:
        dst = vk.empty((40, 6), "f4", device=device)
        with monkeypatch.context() as patch:
            patch.setattr("vkcopy.engine.copies.downloaded", None)
            vk.copyto(dst, torch.from_numpy(HOST).cuda().T)
        same(dst, HOST.T)


def later_read():
    a, tensor = shared(np.zeros(1000, "f4"))
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(SLOW_CYCLES)
        tensor.fill_(1)
    return a.numpy().all()


def later_write():
    a, tensor = shared(np.ones(1000, "f4"))
    kept = torch.empty_like(tensor)
    torch.cuda._sleep(SLOW_CYCLES)
    kept.copy_(tensor)
    a[...] = 0
    return kept.cpu().all()


def replayed_graph():
    a, out = vk.zeros(1000, "f4"), vk.zeros(1000, "f4")
    with vk.record() as graph:
        vk.copyto(out, a)
    tensor = torch.from_dlpack(a.cuda())
    torch.cuda._sleep(SLOW_CYCLES)
    tensor.fill_(1)
    graph.replay()
    return out.numpy().all()


def freed_while_in_use():
    with vk.Device() as device:
        a, tensor = shared(np.ones(5 << 20, "f4"), device=device)
        kept, address = torch.empty_like(tensor), a.address
        vk.zeros(1, "f4", device=device)
        torch.cuda._sleep(SLOW_CYCLES)
        kept.copy_(tensor)
        del a, tensor
        assert vk.zeros(5 << 20, "f4", device=device).address == address
        device.synchronize()
        return kept.cpu().all()


def own_tensor_on_a_side_stream():
    tensor = torch.zeros(1000, device="cuda")
    vk.asarray(tensor).numpy()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(SLOW_CYCLES)
        tensor.fill_(1)
    return vk.asarray(tensor).numpy().all()


@pytest.mark.parametrize(
    "in_order",
    [later_read, later_write, replayed_graph, freed_while_in_use, own_tensor_on_a_side_stream],
)
def test_we_wait_for_cuda(in_order, monkeypatch):
    assert in_order()
    monkeypatch.setattr(driver, "synchronize", lambda ordinal: None)
    assert not all(in_order() for _ in range(3)), "the test cannot see a missing wait"
    torch.cuda.synchronize()


def test_cuda_waits_for_us(monkeypatch):
    def in_order():
        a, tensor = shared(np.zeros(1000, "f4"))
        a[...] = 1
        with torch.cuda.stream(torch.cuda.Stream()):
            return tensor.cpu().all()

    assert in_order()
    monkeypatch.setattr(calls.HandedOver, "__exit__", lambda *_: None)
    assert not in_order(), "the test cannot see a missing wait"


def test_a_graph_pays_for_one_handover(monkeypatch):
    (a, tensor), own = shared(np.zeros(100, "f4")), torch.zeros(100, device="cuda")
    with vk.record() as graph:
        for i in range(100):
            vk.scale(tensor[i : i + 1], 1, i, out=a[i : i + 1])
    with vk.record() as with_own:
        vk.scale(own, 2, a, out=own)
        vk.copyto(own[:1], own[99:])
    waits, synchronize = [], driver.synchronize
    monkeypatch.setattr(driver, "synchronize", lambda n: waits.append(synchronize(n)))
    graph.replay()
    assert (count_dispatches(graph), len(waits)) == (100, 1)
    own += 1
    with_own.replay()
    same(own.cpu(), np.float32([101, *range(3, 102)]))


def test_a_tensor_outlives_its_device():
    with vk.Device() as device:
        _, tensor = shared(HOST, device=device)
    del device, _
    gc.collect()
    vk.zeros(1 << 22).numpy()
    same((tensor + 1).cpu(), HOST + 1)
    same(vk.asarray(tensor), HOST)


def test_lent_memory_returns():
    with vk.Device() as device:
        descriptors = []
        for _ in range(200):
            torch.from_dlpack(vk.ones(4 << 20, "f4", device=device).cuda()).add_(1)
            descriptors.append(len(os.listdir("/proc/self/fd")))
        assert device.memory_stats()["reserved_bytes"] < 200 << 20
        assert descriptors[-1] <= descriptors[20]


def test_what_cannot_be_shared_says_why():
    a = vk.asarray(HOST)
    with pytest.raises(BufferError, match="read-only"):
        vk.broadcast_to(a, (2, 6, 40)).cuda()
    with pytest.raises(BufferError, match="negative"):
        torch.from_dlpack(a[::-1].cuda())
    with pytest.raises(IndexError):
        a[vk.asarray([9])].cuda()
    with pytest.raises(ValueError, match="record"), vk.record():
        a.cuda()


@pytest.mark.slow
def test_an_array_of_several_allocations():
    a = vk.zeros(6 << 30, "u1")
    tensor = torch.from_dlpack(a.cuda())
    tensor[(5 << 30) - 1 :: 1 << 29] = 7
    same(a[(5 << 30) - 2 : 5 << 30], np.uint8([0, 7]))
