"""Choosing devices, and their ends: close, loss, fork, exit and Ctrl-C."""

import gc
import itertools
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import MINIMUM_LIMITS, run_python, same

import vkcopy as vk
from vkcopy.engine import copies
from vkcopy.engine.calls import find_route
from vkcopy.errors import DriverError
from vkcopy.runtime import queue


def test_names(device):
    assert (
        vk.empty(1, device=device.name[:6].upper()).device
        is vk.empty(1, device=device.index).device
    )
    assert vk.devices()[device.index].name == device.name
    for wrong in ("no such GPU", 99, -1):
        with pytest.raises(vk.DeviceError, match="The devices are 0: "):
            vk.Device(wrong)


@pytest.mark.parametrize(
    ("setup", "env", "message"),
    [
        ("", {"VKCOPY_DEVICE": "no such GPU"}, "no such GPU"),
        (
            "",
            {"VK_DRIVER_FILES": "/absent.json", "VK_ICD_FILENAMES": "/absent.json"},
            "no working Vulkan driver",
        ),
        ("import sys; sys.modules['vkcopy.runtime.kp'] = None", {}, "libvulkan1"),
    ],
)
def test_no_device(setup, env, message):
    run_python(
        f"{setup}\nwith pytest.raises(vk.DeviceError, match={message!r}): vk.zeros(1)", **env
    )


def test_two_devices(minimum_device, rng):
    host = rng.random((40, 50))
    here, there = vk.asarray(host), vk.zeros((50, 40), device=minimum_device)
    vk.copyto(there, here.T, scale=here[:, 0])
    same(there, host.T * host[:, 0])
    same(vk.concatenate([here, there.T]), np.concatenate([host, host * host[:, :1]]))
    same(vk.take(there, vk.asarray([3]), 0), there.numpy()[[3]])
    assert vk.asarray(here, device=minimum_device).device is minimum_device


@pytest.mark.parametrize(
    "statement",
    [
        "m.take(t, [[0, 1], [2, 3]], out=out)",
        "m.take(t.copy(), i, out=out)",
        "m.concatenate([t[None, :2], t[None, 2:]], out=out)",
        "m.stack([t[n % 4] for n in range(12)], out=wide)",
        "m.copyto(out, t.reshape(2, 2), where=i.astype(bool))",
        "out[i[0]] = t[2:]",
        "out[...] = m.where(i, t[:2], out)",
        "m.put_along_axis(out, i[:1], t[:2], 1)",
    ],
)
def test_operands_on_two_devices(statement):
    def results(m, here, there):
        t, i = m.asarray([10, 20, 30, 40], **here), m.asarray([[0, 1], [2, 3]], **here)
        out, wide = m.zeros((2, 2), "i8", **there).T, m.zeros(12, "i8", **there)
        exec(statement, {"m": m, "t": t, "i": i, "out": out, "wide": wide})
        return out, wide

    with vk.Device() as second:
        with vk.Device() as first:
            ours = results(vk, {"device": first}, {"device": second})
        for actual, expected in zip(ours, results(np, {}, {})):
            same(actual, expected)


def test_a_dispatch_cannot_mix_devices(minimum_device):
    here, there = vk.zeros(3), vk.zeros(3, device=minimum_device)
    (steps, _, _), addresses, _ = find_route(
        here._context, copies.copy, (), [here, here[::-1].copy()]
    )
    with pytest.raises(AssertionError, match="two devices"):
        steps[0].run(here._context, [here, there], addresses)


def test_close_with_work_queued():
    device = vk.Device()
    a, pinned = vk.ones((900, 900), device=device), vk.pinned_empty(900, device=device)
    downloaded, tail = a.numpy(), a[0].numpy(pinned)[800:]
    with vk.record() as graph:
        a[...] = 2
    for _ in range(20):
        a[...] = a.T
    device.close()
    device.close()
    del pinned
    uses = [
        a.numpy,
        a.copy,
        graph.replay,
        device.synchronize,
        lambda: a.fill(0),
        lambda: vk.copyto(a, a),
    ]
    for use in [*uses, lambda: vk.empty(1, device=device), lambda: vk.copyto(a[:0], a[:0])]:
        with pytest.raises(vk.DeviceError, match="closed"):
            use()
    assert "shape=(900, 900)" in repr(a)
    same(downloaded, np.ones((900, 900)))
    same(vk.scale(tail, 3, out=tail), np.full(100, 3.0))


def test_the_default_reopens_after_close():
    run_python("vk.default_device().close(); assert vk.ones(1).item() == 1")


def test_threads_from_a_cold_start():
    run_python("""
        from concurrent.futures import ThreadPoolExecutor

        def work(seed):
            host = np.random.default_rng(seed).random((300 + 90 * seed, 400))
            return all(np.array_equal(vk.asarray(host).T.copy(), host.T) for _ in range(6))

        with ThreadPoolExecutor(8) as pool:
            assert all(pool.map(work, range(8)))
    """)


@pytest.mark.parametrize("pinned", [False, True])
def test_close_while_threads_work(pinned):
    device = vk.Device(**MINIMUM_LIMITS | {"bus_bytes": 1 << 20})
    host = vk.pinned_empty(700_000, device=device) if pinned else np.empty(700_000)
    host[:] = np.arange(700_000)

    def work(number):
        with pytest.raises(vk.DeviceError, match="closed"):
            for step in range(10**6):
                same(vk.asarray(host, device=device), host)
                if (number, step) == (0, 5):
                    device.close()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))


def test_close_in_the_middle_of_a_round_trip():
    host = np.arange(9000, dtype="i4")

    def is_cut_short(moment):
        device, calls = vk.Device(**MINIMUM_LIMITS | {"piece_bytes": 20_000}), itertools.count()
        closer = threading.Thread(target=device.close)

        def close_on_cue(frame, event, _):
            if event == "call" and next(calls) == moment:
                closer.start()
                closer.join(0.02)  # it may need a lock that this thread holds

        a = vk.asarray(host, device=device)
        a.numpy()  # so that the calls to count are not those of planning
        sys.setprofile(close_on_cue)
        try:
            result = vk.asarray(host, device=device).numpy()
        except vk.DeviceError as error:
            assert "closed" in str(error)
            return True
        finally:
            sys.setprofile(None)
            device.close()
        same(result, host)
        return closer.ident is not None

    assert sum(1 for _ in itertools.takewhile(is_cut_short, itertools.count(0, 9))) > 10


def test_a_lost_device_raises_and_stays_lost():
    class Lost:
        def submit(self, _):
            pass

        def wait(self, *_):
            raise DriverError("vkWaitForFences: ErrorDeviceLost")

    with vk.Device() as device:
        a = vk.ones(10, device=device)
        device.synchronize()
        device._context.queue._idle[:] = [Lost()]
        a[...] = 1
        for _ in range(2):
            with pytest.raises(vk.DeviceError, match="lost"):
                a.numpy()


@pytest.mark.parametrize("limits", [{}, {"unified_memory": False}])
@pytest.mark.parametrize("size", [10, 1 << 20])
def test_a_device_that_drops_work_silently_returns_nothing_stale(limits, size):
    class Silent:
        submit = wait = lambda *_: True

    for make in (np.empty, lambda n: vk.pinned_empty(n, device=device)):
        with vk.Device(**limits) as device:
            a, out = vk.ones(size, device=device), make(size)
            a.numpy(out)
            device._context.queue._idle[:] = [Silent() for _ in range(9)]
            with pytest.raises(vk.DeviceError, match="dropped"):
                a.numpy(out)


def test_submits_stay_short(monkeypatch):
    encoded, encode = [], queue.encode
    monkeypatch.setattr(queue, "encode", lambda *args: encoded.append(encode(*args)) or encoded[-1])
    with vk.Device(submit_bytes=1 << 20) as device:
        a, b = vk.zeros((2, 512, 512), "f4", device=device)
        with vk.record() as graph:
            for _ in range(100):
                vk.copyto(a, b.T)
        for _ in range(100):
            vk.copyto(b, a.T)
        graph.replay()
    traffic = [each[2] for each in encoded]
    assert sum(traffic) >= 200 * 2 * a.nbytes
    assert max(traffic) <= 1 << 20


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_fork_and_spawn():
    run_python("""
        import gc, multiprocessing, os, sys, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        a = vk.ones((600, 600)).T.copy()
        if not os.fork():
            uses = [a.numpy, a.copy, vk.Device, vk.devices, vk.synchronize]
            for use in [*uses, lambda: vk.zeros(1)]:
                with pytest.raises(vk.DeviceError, match="fork"):
                    use()
            a.device.close()
            del a
            gc.collect()
            sys.exit(0)
        assert os.wait()[1] == 0
        assert a.numpy().all()
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            assert pool.apply(vk.scale, (a[0, :2], 3)).tolist() == [3, 3]
    """)


def test_exit_with_live_arrays_queued_work_and_a_busy_thread():
    result = run_python("""
        import contextlib, threading
        a, pinned = vk.ones((900, 900)), vk.pinned_empty(10)

        def forever():
            with contextlib.suppress(vk.DeviceError):
                while True:
                    a.T.copy().numpy()

        threading.Thread(target=forever, daemon=True).start()
        for _ in range(10):
            a[...] = a.T
    """)
    assert "Error" not in result.stderr


def test_a_finalizer_at_exit_may_download():
    program = """
        class Saver:
            def __del__(self):
                print(len(self.array.numpy()))

        saver = Saver()
        saver.array = vk.ones(1 << 20, device=vk.Device(unified_memory=False))
        saver.array.numpy()
    """
    assert run_python(program, timeout=60).stdout.split() == [str(1 << 20)]


def test_a_finalizer_in_a_cycle_still_has_its_arrays():
    seen = []

    class Saver:
        def __del__(self):
            vk.zeros(4, device=self.array.device)
            seen.append(self.array.tolist())

    saver = Saver()
    saver.array, saver.cycle = vk.ones(4, device=vk.Device()), saver
    del saver
    gc.collect()
    assert seen == [[1, 1, 1, 1]]
