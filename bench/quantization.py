"""Encoding beside ggml's C on all cores, and the first use of each format.

Each function yields (case, payload bytes or 0, {who: seconds}). The payload is the bfloat16 source,
so half of a rate in GB/s is the billions of weights a second.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from statistics import median
from time import perf_counter

import numpy as np

import vkcopy as vk
from bench import ggml_encoder
from bench.timing import TRIALS, Measurement, elapsed, race, repeating
from vkcopy.check.oracle import require_same
from vkcopy.core import dtypes
from vkcopy.core.formats import FORMATS, BlockFormat, Importance, block_format

SHAPE = (14336, 4096)
PEER_ROWS = 3584  # ggml encodes this many, and its time is scaled
WARM_UP_SECONDS = 0.5  # a GPU's clocks fall while it idles, so ggml runs last


def _inputs(shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    values = rng.standard_normal(shape, np.float32) * np.float32(0.02)
    importance = np.exp(rng.standard_normal(shape[1], np.float32))
    return values.astype(dtypes.element_type("bfloat16")), importance


def _choices(form: BlockFormat, importance: np.ndarray) -> dict[str, np.ndarray | None]:
    weighs = form.importance is not Importance.IGNORED
    return {"": None} | ({", with importance": importance} if weighs else {})


def _beside_ggml(cases: dict[str, tuple], values: np.ndarray) -> Iterator[Measurement]:
    """A case is a format, its importance, our call, and the array that the call fills."""
    runners = {name: repeating(call, vk.synchronize) for name, (_, _, call, _) in cases.items()}
    for runner in runners.values():
        runner(1)  # compiles, during which the clocks fall too
    start = perf_counter()
    while perf_counter() - start < WARM_UP_SECONDS:
        runner(4)
    ours = race(runners, TRIALS)
    sample = values[:PEER_ROWS].astype(np.float32)  # ggml is spared the conversion
    for name, (form, importance, _, blocks) in cases.items():
        peer = partial(ggml_encoder.quantize, sample, form, importance)
        require_same(np.asarray(blocks[:PEER_ROWS]), peer())
        theirs = min(elapsed(repeating(peer), 1) for _ in range(2)) * len(values) / len(sample)
        yield name, values.nbytes, {"vkcopy": ours[name], "ggml": theirs}


def on_the_device(torch, shape=SHAPE) -> Iterator[Measurement]:
    values, importance = _inputs(shape)
    resident, cases = vk.asarray(values), {}
    for form in FORMATS:
        for note, weights in _choices(form, importance).items() if form.encodable else ():
            blocks = vk.empty((shape[0], shape[1] // form.length * form.nbytes), "u1")
            theirs = None if weights is None else vk.asarray(weights)
            call = partial(vk.quantize, resident, form.name, importance=theirs, out=blocks)
            cases[f"bf16 -> {form.name}{note}"] = form, weights, call, blocks
    return _beside_ggml(cases, values)


def host_to_host(torch, shape=SHAPE) -> Iterator[Measurement]:
    (values, importance), form, cases = _inputs(shape), block_format("q4_K"), {}
    for note, weights in _choices(form, importance).items():
        blocks = np.ones((shape[0], shape[1] // form.length * form.nbytes), np.uint8)
        call = partial(vk.quantize, values, form.name, importance=weights, out=blocks)
        cases[f"host to host bf16 -> {form.name}{note}"] = form, weights, call, blocks
    return _beside_ggml(cases, values)


def _time_first_uses() -> dict[str, float]:
    values, importance = _inputs((64, 1024))
    resident, calls, times = vk.asarray(values), {}, {}
    for form in FORMATS:
        blocks = vk.zeros((64, form.nbytes), "u1")
        calls[f"decode {form.name}"] = partial(vk.dequantize, blocks, form.name, values.dtype)
        for note, weights in _choices(form, importance).items() if form.encodable else ():
            call = partial(vk.quantize, resident, form.name, importance=weights)
            calls[f"encode {form.name}{note}"] = call
    vk.synchronize()
    for name, call in calls.items():
        times[name] = elapsed(repeating(call, vk.synchronize), 1)
    return times


def first_uses(torch) -> Iterator[Measurement]:
    """In a new process, without the shader caches that drivers keep on disk."""
    uncached = {"__GL_SHADER_DISK_CACHE": "0", "MESA_SHADER_CACHE_DISABLE": "true"}
    command = [sys.executable, "-m", "bench.quantization"]
    times = json.loads(subprocess.check_output(command, env=os.environ | uncached))
    for action in ("decode", "encode"):
        own = {name: time for name, time in times.items() if name.startswith(action)}
        worst = max(own, key=own.get)
        yield f"first {action} of a format, median", 0, {"vkcopy": median(own.values())}
        yield f"first {action} of a format, worst ({worst})", 0, {"vkcopy": own[worst]}


SETS = {"encoders": on_the_device, "encode-host": host_to_host, "first-formats": first_uses}

if __name__ == "__main__":
    print(json.dumps(_time_first_uses()))
