"""Measurements that involve the host: transfers, the cost of a call, and first uses.

Each function yields (case, payload bytes or 0, {who: seconds}).
"""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from statistics import median
from time import perf_counter

import gguf
import numpy as np

import vkcopy as vk
from bench.cases import Source
from bench.timing import Measurement, elapsed, race, repeating, seconds
from vkcopy.check.oracle import require_same

CHECKED_ROWS = [0, -1]
HOST_TRIALS = 5


def size_name(nbytes: int) -> str:
    unit = min((nbytes.bit_length() - 1) // 10, 3)
    return f"{nbytes >> 10 * unit} {'BKMG'[unit]}iB"


def matrix(nbytes: int) -> np.ndarray:
    columns = max(32, 1 << (nbytes // 4).bit_length() // 2)
    return Source((nbytes // 4 // columns, columns)).host()


def _times(torch, ours, theirs) -> dict[str, float]:
    runners = {"vkcopy": repeating(ours, vk.synchronize)}
    if torch:
        runners["PyTorch"] = repeating(theirs, torch.cuda.synchronize)
    return race(runners, HOST_TRIALS)


def _transfers(torch, nbytes: int) -> Iterator[Measurement]:
    host = matrix(nbytes)
    out, pinned = np.ones_like(host), vk.pinned_empty(host.shape, host.dtype)
    device, turned = vk.empty_like(host), vk.empty(host.T.shape, host.dtype)
    if torch:
        t_host, t_out = torch.from_numpy(host), torch.from_numpy(out)
        t_pinned = torch.empty(host.shape, pin_memory=True)
        t_device, t_turned = (torch.empty(a.shape, device="cuda") for a in (device, turned))
    # Each path has the array that it fills, our call, and PyTorch's.
    paths = {
        "upload": (device, partial(vk.copyto, device, host), lambda: t_device.copy_(t_host)),
        "download": (out, partial(device.numpy, out), lambda: t_out.copy_(t_device)),
        "download, new array": (None, device.numpy, lambda: t_device.cpu()),
        "upload transposed": (
            turned.T,
            partial(vk.copyto, turned, host.T),
            lambda: t_turned.copy_(t_device.copy_(t_host).T),
        ),
        "download pinned": (
            pinned,
            partial(device.numpy, pinned),
            lambda: t_pinned.copy_(t_device),
        ),
        "upload pinned": (
            device,
            partial(vk.copyto, device, pinned),
            lambda: t_device.copy_(t_pinned),
        ),
    }
    for name, (filled, ours, theirs) in paths.items():
        if filled is None:
            filled = ours()
        else:
            filled[CHECKED_ROWS] = 0
            ours()
        require_same(np.asarray(filled[CHECKED_ROWS]), host[CHECKED_ROWS])
        yield f"{name}, {size_name(nbytes)}", nbytes, _times(torch, ours, theirs)


def _host_to_host(torch, nbytes: int) -> Iterator[Measurement]:
    """The CPU peers run once, on at most 256 MiB: they take seconds."""
    host, sample = matrix(nbytes), matrix(min(nbytes, 256 << 20))
    q4_0 = gguf.GGMLQuantizationType.Q4_0

    def outputs(a: np.ndarray) -> list[np.ndarray]:
        blocks = (len(a), a.shape[1] // 32 * 18)
        return [np.ones(a.T.shape, "f4"), np.ones(a.shape, "f2"), np.ones(blocks, "u1")]

    (turned, halves, blocks), theirs = outputs(host), outputs(sample)
    paths = [
        (
            "transpose",
            partial(vk.copyto, turned, host.T),
            "NumPy",
            partial(np.copyto, theirs[0], sample.T),
        ),
        (
            "f32 -> f16",
            partial(vk.copyto, halves, host),
            "NumPy",
            partial(np.copyto, theirs[1], sample),
        ),
        (
            "f32 -> q4_0",
            partial(vk.quantize, host, q4_0, out=blocks),
            "gguf",
            partial(gguf.quants.quantize, sample, q4_0),
        ),
    ]
    if torch:  # its copies on the CPU use every core
        t_host, t_turned, t_halves = map(torch.from_numpy, (host, *outputs(host)[:2]))
        on_cpu = {
            "transpose": partial(t_turned.copy_, t_host.T),
            "f32 -> f16": partial(t_halves.copy_, t_host),
        }
    for name, ours, peer, work in paths:
        theirs_once = elapsed(repeating(work), 1) if nbytes > 1 << 24 else seconds(repeating(work))
        times = {"vkcopy": seconds(repeating(ours)), peer: theirs_once * nbytes / sample.nbytes}
        if torch and name in on_cpu:
            times["PyTorch"] = seconds(repeating(on_cpu[name]))
        yield f"host to host {name}, {size_name(nbytes)}", nbytes, times
    rows = host[CHECKED_ROWS]
    require_same(turned.T[CHECKED_ROWS], rows)
    require_same(halves[CHECKED_ROWS], rows.astype("f2"))
    for ours, theirs in ((turned, t_turned), (halves, t_halves)) if torch else ():
        require_same(ours[CHECKED_ROWS], theirs[CHECKED_ROWS].numpy())
    require_same(blocks[CHECKED_ROWS], gguf.quants.quantize(rows, q4_0))


def _at_sizes(torch, sizes) -> Iterator[Measurement]:
    for nbytes in sizes:
        if nbytes < vk.default_device().max_array_bytes:
            yield from _transfers(torch, nbytes)
        yield from _host_to_host(torch, nbytes)


def _stacked_images(torch) -> Measurement:
    images = [each.copy() for each in Source((256, 224, 224, 3), "uint8").host()]
    require_same(vk.stack(images).numpy(), np.stack(images))
    tensors = torch and list(map(torch.from_numpy, images))
    seconds = _times(torch, partial(vk.stack, images), lambda: torch.stack(tensors).cuda())
    return "stack 256 host images of u8 (224,224,3)", 256 * images[0].nbytes, seconds


def transfers(torch) -> Iterator[Measurement]:
    yield from _at_sizes(torch, [1 << 20, 16 << 20, 256 << 20, 2 << 30])
    yield _stacked_images(torch)
    host = Source((1024, 1024, 3, 1)).host()
    runners = {}
    for order in [(0, 1, 2, 3), (3, 2, 1, 0), (2, 0, 3, 1), (1, 3, 0, 2)]:
        stored = np.ascontiguousarray(host.transpose(order)).transpose(np.argsort(order))
        require_same(vk.asarray(stored).numpy(), host)
        runners[str(order)] = repeating(partial(vk.asarray, stored), vk.synchronize)
    for order, time in race(runners, HOST_TRIALS).items():
        yield f"upload (1024,1024,3,1) stored as {order}", host.nbytes, {"vkcopy": time}


def sweep(torch) -> Iterator[Measurement]:
    """Sizes that `transfers` leaves out, close together where one path hands over to another."""
    small = [kib << 10 for kib in (1, 8, 64, 256, 512)]
    large = [mib << 20 for mib in (2, 3, 4, 6, 8, 12, 17, 24, 32, 33, 64, 65, 128, 512, 513)]
    return _at_sizes(torch, small + large)


def _first_call(dst: vk.Array, src: vk.Array) -> float:
    vk.synchronize()
    start = perf_counter()
    vk.copyto(dst, src, "unsafe")
    vk.synchronize()
    return perf_counter() - start


def latency(torch) -> Iterator[Measurement]:
    host = Source((1000, 64, 8)).host()
    many, outputs = vk.asarray(host), vk.empty_like(host)
    with vk.record() as graph:
        for dst, src in zip(outputs, many):
            vk.copyto(dst, src)
    yield (
        "f32 (64,8), in a graph of 1000",
        0,
        {"vkcopy": _times(None, graph.replay, None)["vkcopy"] / 1000},
    )
    require_same(outputs.numpy(), host)

    rng, times = np.random.default_rng(3), []
    for _ in range(60):
        shape = rng.integers(3, 40, rng.integers(2, 5)).tolist()
        src = vk.empty(shape, "f4").transpose(rng.permutation(len(shape)))
        times.append(_first_call(vk.empty(src.shape, "f4"), src))
    yield "first call on a new shape, median", 0, {"vkcopy": median(times)}
    yield "first call on a new shape, 9 in 10", 0, {"vkcopy": float(np.quantile(times, 0.9))}

    firsts = {}
    for dtype in ("i2", "bfloat16", "float8_e5m2fnuz", "u8", "f8"):
        dst, src = vk.empty((64, 64), dtype), vk.empty((64, 64), "u4")
        firsts[f"dense to {dst.dtype}"] = _first_call(dst, src)
        firsts[f"sliced to {dst.dtype}"] = _first_call(dst[:, 1:], src[:, 1:])
        firsts[f"transposed to {dst.dtype}"] = _first_call(dst, src.T)
    worst = max(firsts, key=firsts.get)
    yield "first use of a kernel and type pair, median", 0, {"vkcopy": median(firsts.values())}
    yield f"first use of a kernel and type pair, worst ({worst})", 0, {"vkcopy": firsts[worst]}

    program = (
        "import time; start = time.perf_counter(); import vkcopy as vk;"
        "vk.asarray([1.0]).copy().numpy(); print(time.perf_counter() - start)"
    )
    starts = [float(subprocess.check_output([sys.executable, "-c", program])) for _ in range(3)]
    yield "import, open and copy", 0, {"vkcopy": median(starts)}


IDLE_PROGRAM = """
import time, numpy as np, vkcopy as vk
a = vk.asarray(np.random.default_rng(0).random((8192, 8192), np.float32))
b = a.T.copy()

def mean_over(seconds):
    start, count = time.perf_counter(), 0
    while time.perf_counter() - start < seconds:
        for _ in range(10):
            vk.copyto(b, a.T)
        vk.synchronize()
        count += 10
    return (time.perf_counter() - start) / count

assert np.array_equal(b[5], a[:, 5])
time.sleep(3)
print(mean_over(0.1), mean_over(0.9) and mean_over(0.2))
"""


def idle() -> Iterator[Measurement]:
    """What a process without CUDA gets from a GPU that has lowered its clocks."""
    first, later = map(float, subprocess.check_output([sys.executable, "-c", IDLE_PROGRAM]).split())
    for when, time in (("the first 0.1 s after 3 s of idling", first), ("a second later", later)):
        yield f"f32 (8192,8192) transposed, without CUDA: {when}", 8 * 8192**2, {"vkcopy": time}


SETS = {"transfers": transfers, "sweep": sweep, "latency": latency}
