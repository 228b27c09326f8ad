"""Times one job for each family of kernels, beside a plain copy. Every result is checked."""

from collections.abc import Callable, Iterator
from functools import partial
from time import perf_counter
from typing import NamedTuple

import gguf
import numpy as np

import vkcopy as vk
from vkcopy.check.oracle import Mismatch, require_same

COLUMNS = 4096
# Of the float32 source. A GPU's must be well beyond its caches.
GPU_BYTES, CPU_BYTES = 256 << 20, 8 << 20
WARM_UP_SECONDS = 0.5  # an idle GPU takes this long to raise its clocks
TRIAL_SECONDS, TRIALS = 0.03, 3
CHECKED_EVERY = 61  # rows, as NumPy would take far longer over all of them than the timing does


class Job(NamedTuple):
    name: str
    run: Callable[[], vk.Array]
    read_bytes: int
    expected: np.ndarray  # the result's checked rows


def _jobs(device: vk.Device) -> Iterator[Job]:
    """The plain copy comes first."""
    info, rng = device._context.info, np.random.default_rng(0)
    nbytes = min(CPU_BYTES if info.kind == "cpu" else GPU_BYTES, info.memory_bytes // 8)
    host = rng.random((nbytes // 4 // COLUMNS, COLUMNS), np.float32) - np.float32(0.5)
    a, rows = vk.asarray(host, device=device), host[::CHECKED_EVERY]
    yield Job("plain copy", a.copy, nbytes, rows)
    yield Job("cast", lambda: a.astype("f2"), nbytes, rows.astype("f2"))
    yield Job("scale", lambda: vk.scale(a, 1.1, -0.5), nbytes, rows * 1.1 - 0.5)
    yield Job("slice", a[:, 3:].copy, a[:, 3:].nbytes, rows[:, 3:])
    for dtype in ("float32", "uint8"):
        turned = a.view(dtype).T
        expected = host.view(dtype).T[::CHECKED_EVERY]
        yield Job(f"transpose {dtype}", partial(vk.ascontiguousarray, turned), nbytes, expected)

    order = rng.permutation(len(host))
    indices = vk.asarray(order, device=device)
    yield Job("gather", lambda: vk.take(a, indices, 0), nbytes, host[order[::CHECKED_EVERY]])
    parts = vk.split(a, 32, 1)[::-1]
    expected = np.hstack(np.split(rows, 32, 1)[::-1])
    yield Job("join", lambda: vk.concatenate(parts, 1), nbytes, expected)
    widths = ((0, 0), (3, 5))
    yield Job("pad", lambda: vk.pad(a, widths, "reflect"), nbytes, np.pad(rows, widths, "reflect"))
    mask = vk.asarray(host > 0, device=device)
    yield Job("where", lambda: vk.where(mask, a, 0), nbytes + mask.nbytes, np.maximum(rows, 0))

    q4_0 = gguf.GGMLQuantizationType.Q4_0
    encoded = gguf.quants.quantize(rows, q4_0)
    yield Job("quantize q4_0", lambda: vk.quantize(a, "q4_0"), nbytes, encoded)
    blocks, decoded = vk.quantize(a, "q4_0"), gguf.quants.dequantize(encoded, q4_0)
    yield Job("dequantize q4_0", lambda: vk.dequantize(blocks, "q4_0"), blocks.nbytes, decoded)


def _seconds(job: Job, device: vk.Device, repeats: int) -> float:
    start = perf_counter()
    for _ in range(repeats):
        job.run()
    device.synchronize()
    return (perf_counter() - start) / repeats


def rates(device: vk.Device) -> dict[str, float]:
    """Each job's bytes read and written in a second. A wrong result raises `Mismatch`."""
    jobs, traffic = list(_jobs(device)), {}
    for job in jobs:
        result = job.run()
        try:
            require_same(result[::CHECKED_EVERY].numpy(), job.expected)
        except Mismatch as error:
            raise Mismatch(f"{job.name}: {error}") from None
        traffic[job.name] = job.read_bytes + result.nbytes
    warm = perf_counter() + WARM_UP_SECONDS
    while perf_counter() < warm:
        _seconds(jobs[0], device, 4)

    def best_seconds(job: Job) -> float:
        repeats = 1 + int(TRIAL_SECONDS / _seconds(job, device, 1))
        return min(_seconds(job, device, repeats) for _ in range(TRIALS))

    return {job.name: traffic[job.name] / best_seconds(job) for job in jobs}
