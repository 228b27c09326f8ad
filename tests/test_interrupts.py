"""Ctrl-C and signal handlers, at each point where Python can run one."""

import itertools
import sys
import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest
from support import MINIMUM_LIMITS, run, run_python, same

import vkcopy as vk
from vkcopy.engine.host import workers
from vkcopy.runtime.queue import Queue


def at_each_point(work, handler):
    """Runs `work` once for each function entry and built-in call in it, with `handler` there."""
    visited = set()

    def profile(frame, event, _argument):
        point = [(each.f_code, each.f_lasti) for each in (frame, frame.f_back)]
        ours = frame.f_code.co_filename != __file__
        if ours and event in ("call", "c_return") and (event, *point) not in visited:
            visited.add((event, *point))
            sys.setprofile(None)
            handler()

    for runs in itertools.count():
        if len(visited) < runs:
            break
        try:
            sys.setprofile(profile)
            work()
        except KeyboardInterrupt:
            pass
        finally:
            sys.setprofile(None)
        yield
    assert runs > 100


@pytest.mark.parametrize("waits", [False, True])
def test_a_handler_may_use_the_device_at_any_point(waits):
    with vk.Device(**MINIMUM_LIMITS | {"span_bytes": 600}) as device:
        values, results, kept = np.arange(200, dtype="f4"), [], []
        total, other = vk.zeros((2, 200), "f4", device=device)
        with vk.record() as graph:
            vk.copyto(total, total, bias=1)

        def work():
            total[...] = values
            vk.copyto(total, total, bias=1)
            graph.replay()
            device._context.queue.flush()
            results.append(total[vk.asarray(np.arange(200), device=device)].numpy())
            device.empty_cache()

        def handler():
            kept.append(vk.asarray(-values, device=device))
            vk.copyto(other, other, bias=1)
            if waits:
                same(kept[-1], -values)
                device.empty_cache()

        work(), handler()  # plans are cached after this
        for _ in at_each_point(work, handler):
            same(results[-1], values + 2)
        same(vk.stack(kept), np.tile(-values, (len(kept), 1)))
        same(other, np.full(200, len(kept), "f4"))


@pytest.mark.parametrize("piece_bytes", [4000, 2000])
def test_no_thread_copies_after_ctrl_c(piece_bytes, monkeypatch):
    def late_copy(dst, src):
        if threading.current_thread().name == "vkcopy":
            time.sleep(0.002)
        np.copyto(dst, src)

    def interrupt():
        raise KeyboardInterrupt

    monkeypatch.setattr(workers, "np", SimpleNamespace(copyto=late_copy))
    monkeypatch.setattr("vkcopy.engine.builder.STAGED_AT_ONCE", 0)
    for name, value in {"COUNT": 2, "MIN_CHUNK_BYTES": 2000, "MIN_SHARE_BYTES": 2000}.items():
        monkeypatch.setattr(workers, name, value)
    with vk.Device(**MINIMUM_LIMITS | {"piece_bytes": piece_bytes}) as device:
        a = vk.ones(500, device=device)
        out = a.numpy()
        for _ in at_each_point(lambda: a.numpy(out), interrupt):
            out[:] = 7
            time.sleep(0.004)
            same(out, np.full(500, 7.0))
        same(a.numpy(out), np.ones(500))


@pytest.mark.skipif(sys.platform != "linux", reason="needs setitimer")
def test_ctrl_c_at_any_moment_leaves_the_device_usable():
    run_python(
        """
        import signal
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        device, rng = vk.Device(unified_memory=False, piece_bytes=1 << 20), np.random.default_rng(0)
        host = rng.random((600, 600))
        small, out = vk.asarray(host[:9, :9], device=device), np.empty_like(host)

        def work(large):
            assert np.array_equal(small.T.copy().T.copy(), host[:9, :9])
            if large:
                assert np.array_equal(vk.asarray(host, device=device).numpy(out), host)

        work(True)
        for trial in range(600):
            try:
                signal.setitimer(signal.ITIMER_REAL, rng.uniform(1e-5, 8e-3 if trial % 3 else 1e-3))
                for _ in range(1000):
                    work(trial % 3)
            except KeyboardInterrupt:
                work(trial % 10 == 0)
    """,
        timeout=120,
    )


def test_an_interrupted_download_is_over_when_it_raises(minimum_device, monkeypatch):
    def interrupt(_):
        monkeypatch.undo()
        raise KeyboardInterrupt

    a = vk.full(50_000, 7.0, device=minimum_device)
    for out in (vk.pinned_empty(50_000, device=minimum_device), np.empty(50_000)):
        monkeypatch.setattr(Queue, "flush", interrupt)
        with pytest.raises(KeyboardInterrupt):
            a.numpy(out)
        out[:] = 1
        same(vk.asarray(out, device=minimum_device), np.ones(50_000))


@pytest.mark.skipif(sys.platform != "linux", reason="needs setitimer")
def test_signal_and_exit_handlers_may_use_the_device():
    result = run(
        sys.executable,
        "-c",
        """if True:
        import atexit, signal
        atexit.register(lambda: print("at exit", a[0, 0].copy().item()))
        import vkcopy as vk
        a = vk.ones((2000, 2000))
        signal.signal(signal.SIGALRM, lambda *_: print("in handler", a[0, 0].item()))
        for _ in range(10):
            a[...] = a.T
        signal.setitimer(signal.ITIMER_REAL, 1e-4)
        vk.synchronize()
        a.numpy()
    """,
        timeout=60,
    )
    assert result.stdout.splitlines() == ["in handler 1.0", "at exit 1.0"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs setitimer")
def test_handlers_and_finalizers_go_on_while_a_thread_allocates():
    run_python(
        """
        import signal, threading
        small, done = vk.ones(10), threading.Event()

        def allocate():
            for size in np.random.default_rng(0).integers(70 << 20, 200 << 20, 150).tolist():
                vk.empty(size, "u1")[:9] = 1
                vk.default_device().empty_cache()
            done.set()

        class Copier:
            def __del__(self):
                small.copy()

        def handler(*_):
            small.copy()
            signal.setitimer(signal.ITIMER_REAL, 0 if done.is_set() else 1e-3)

        signal.signal(signal.SIGALRM, handler)
        handler()
        threading.Thread(target=allocate).start()
        while not done.is_set():
            cycle = Copier()
            cycle.own = cycle
            small.copy().numpy()
        signal.setitimer(signal.ITIMER_REAL, 0)
        assert small.copy().numpy().all()
    """,
        timeout=120,
    )
