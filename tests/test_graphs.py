"""Recordings and users' kernels."""

import asyncio
import gc
import struct
import threading

import numpy as np
import pytest
from support import ROOT, compile_glsl, same

import vkcopy as vk


def test_a_replay_sees_current_contents(any_device):
    a, total = vk.ones((300, 200), "f4"), vk.zeros((200, 300), "f4")
    with vk.record() as graph:
        vk.scale(a.T, 2, total, out=total)
        a[0] = 7
    same(total, np.zeros((200, 300), "f4"))
    for _ in range(40):
        graph.replay()
    a[...] = 100
    graph.replay()
    same(total[3, :2], np.float32([2 + 39 * 14 + 200, 80 + 200]))


def test_a_graph_keeps_its_arrays_and_tables():
    with vk.Device() as device:
        out = vk.zeros((30, 50), "i4", device=device)
        src = vk.asarray(np.arange(1500).reshape(50, 30), device=device)
        with vk.record() as graph:
            out[...] = vk.concatenate([src.copy().T[:, i : i + 1] for i in range(50)], 1)
        del src
        gc.collect()
        for size in range(1, 700):  # churns every cache and every freed block
            vk.full(size, size, device=device)
        graph.replay()
        same(out, np.arange(1500, dtype="i4").reshape(50, 30).T)


def test_graphs_nest_by_replay():
    a = vk.zeros(5, "f4")
    with vk.record() as inner:
        vk.scale(a, 1, 1, out=a)
    with vk.record() as outer:
        inner.replay()
        vk.scale(a, 10, out=a)
        inner.replay()
    outer.replay()
    same(a, np.full(5, 11, "f4"))


@pytest.mark.parametrize(
    "expression",
    [
        "vk.copyto(a, np.ones(4, 'f4'))",
        "vk.copyto(np.ones(4, 'f4'), a)",
        "a.numpy()",
        "a[[0]]",
        "vk.asarray([1])",
        "vk.scale(a, np.ones(4))",
        "vk.scale(a, np.array(2.0))",
        "vk.concatenate([a, np.ones(4)])",
        "vk.synchronize()",
        "vk.record().__enter__()",
        "vk.copyto(a, vk.pinned_empty(4, 'f4'))",
        "vk.take(np.ones(4), [0])",
    ],
)
def test_the_host_cannot_be_recorded(expression):
    a = vk.zeros(4, "f4")
    with pytest.raises(ValueError, match="record"), vk.record() as graph:
        eval(expression, {"a": a, "vk": vk, "np": np})
    with pytest.raises(ValueError, match="ended normally"):
        graph.replay()
    same(a.copy(), np.zeros(4, "f4"))


def test_other_threads_are_not_recorded():
    a = vk.zeros(4)
    with vk.record():
        thread = threading.Thread(target=a.fill, args=[1])
        thread.start()
        thread.join()
    same(a, np.ones(4))


@pytest.mark.parametrize("started_inside", [False, True])
def test_other_tasks_are_not_recorded(started_inside):
    ours, theirs = vk.zeros((2, 4))

    async def other():
        theirs.fill(1)
        return theirs.tolist()

    async def main():
        task = None if started_inside else asyncio.create_task(other())
        with vk.record() as graph:
            assert await (task or asyncio.create_task(other())) == [1] * 4
            ours.fill(2)
        return graph

    graph = asyncio.run(main())
    same(ours, np.zeros(4))
    theirs.fill(3)
    graph.replay()
    assert (ours.tolist(), theirs.tolist()) == ([2] * 4, [3] * 4)


@pytest.fixture(scope="module")
def relu(tmp_path_factory):
    return compile_glsl((ROOT / "examples/relu.comp").read_text(), tmp_path_factory.mktemp("relu"))


def test_a_kernel_runs_in_order_inside_a_recording(relu, rng):
    host = rng.standard_normal((100, 70), np.float32)
    a, b, kernel = vk.asarray(host), vk.empty((70, 100), "f4"), vk.Kernel(relu)
    with vk.record() as graph:
        kernel((55, 1), reads=[a.T.copy()], writes=[b], push=struct.pack("I", b.size))
        vk.scale(b.T, -2, 1, out=a)
    del kernel
    for _ in range(2):
        graph.replay()
        host = np.maximum(host, 0) * -2 + 1
    same(a, host)


def test_kernel_arguments(relu):
    kernel, a = vk.Kernel(relu), vk.zeros((4, 4), "f4")
    for error, message, options in [
        (ValueError, "C-contiguous", {"reads": [a.T]}),
        (TypeError, "ndarray", {"reads": [np.ones(4)]}),
        (ValueError, "read-only", {"writes": [vk.broadcast_to(a, (1, 4, 4))]}),
        (ValueError, "push constants", {"push": bytes(10000)}),
        (ValueError, "has one at byte 16", {"reads": [a]}),
    ]:
        with pytest.raises(error, match=message):
            kernel(1, **options)
    for groups in (-1, (1, 1, 1, 1), 2**40):
        with pytest.raises(ValueError, match="groups"):
            kernel(groups)
    kernel(1, reads=[vk.ones((4, 4), "f4").T], writes=[a], push=struct.pack("I", 16), strided=True)
    same(a, np.ones((4, 4), "f4"))


def test_bad_modules_are_refused(relu, tmp_path):
    bound = "#version 450\nlayout(binding = 0) buffer B { uint x; };\nvoid main() { x = 1; }"
    for spirv, message in [
        (compile_glsl(bound, tmp_path), "descriptor bindings"),
        (b"#version 450", "not a SPIR-V"),
        (relu[:-8], "cut short"),
        (relu[:5] + b"\x06" + relu[6:], "newer than SPIR-V 1.5"),
    ]:
        with pytest.raises(ValueError, match=message):
            vk.Kernel(spirv)
