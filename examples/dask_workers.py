"""Spreads blocks over worker processes with dask. Each worker takes one of the machine's GPUs."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle, islice

import dask.array as da
import numpy as np

import vkcopy as vk


def choose_device(indices) -> None:
    os.environ["VKCOPY_DEVICE"] = str(indices.get())


def to_half(block: np.ndarray) -> np.ndarray:
    return vk.scale(block, 0.5, out=np.empty(block.shape, np.float16))


if __name__ == "__main__":
    usable = [info for info in vk.devices() if not info.problem]
    gpus = [info for info in usable if info.kind != "cpu"] or usable
    workers = max(2, len(gpus))
    context = multiprocessing.get_context("spawn")  # Vulkan does not survive a fork
    indices = context.Queue()
    for info in islice(cycle(gpus), workers):
        indices.put(info.index)

    host = np.random.default_rng(0).standard_normal((1024, 512), np.float32)
    halves = da.from_array(host, chunks=(128, 512)).map_blocks(to_half, meta=np.empty((0, 0), "f2"))
    with ProcessPoolExecutor(workers, context, choose_device, (indices,)) as pool:
        result = halves.compute(scheduler=pool)

    assert np.array_equal(result, (host * np.float32(0.5)).astype(np.float16))
    print(f"{halves.npartitions} blocks over {workers} workers match NumPy")
