"""A KV cache in q8_0. One recorded step appends a token's row and gathers a window of rows."""

import gguf
import numpy as np

import vkcopy as vk

CAPACITY, WIDTH, WINDOW = 64, 256, 4
Q8_0 = gguf.GGMLQuantizationType.Q8_0

cache = vk.quantize(vk.zeros((CAPACITY, WIDTH), "float32"), Q8_0)
# A graph freezes Python's numbers, so whatever changes between steps lives in an array.
row, slot = vk.empty((1, WIDTH), "float32"), vk.empty(1, "int32")
recent, window = vk.empty(WINDOW, "int32"), vk.empty((WINDOW, WIDTH), "float16")

with vk.record() as step:
    cache[slot] = vk.quantize(row, Q8_0)
    vk.dequantize(cache[recent], Q8_0, out=window)

tokens = np.random.default_rng(0).standard_normal((10, WIDTH), np.float32)
for position, token in enumerate(tokens):
    row[...], slot[...] = token, position
    recent[...] = np.arange(position - WINDOW, position) + 1
    step.replay()

stored = gguf.quants.dequantize(gguf.quants.quantize(tokens, Q8_0), Q8_0)
assert np.array_equal(window.numpy(), stored[-WINDOW:].astype(np.float16))
print(f"{len(tokens)} steps replayed; the cache takes {cache.nbytes:,} bytes")
