"""A paged KV cache with q8_0 rows. One graph stores a batch's new rows and reads its pages back."""

import gguf
import numpy as np

import vkcopy as vk

PAGES, HEADS, PAGE_ROWS, WIDTH = 8, 2, 4, 64
Q8_0 = gguf.GGMLQuantizationType.Q8_0
PADDING = -1

# Each sequence owns some pages, which lie anywhere in the cache.
lengths = np.array([8, 3, 6])
page_table = np.int32([[5, 2], [0, 3], [6, 7]])
batch, pages_each = page_table.shape

cache = vk.quantize(vk.zeros((PAGES, HEADS, PAGE_ROWS, WIDTH), "float32"), Q8_0)
# A graph freezes Python's numbers, so whatever changes between steps lives in an array.
rows, page, slot = vk.empty((batch, HEADS, WIDTH), "float32"), *vk.empty((2, batch), "int32")
owned_pages = vk.asarray(page_table)
# Attention wants each head's rows in one run, so the pages are decoded straight into that layout.
keys = vk.empty((batch, HEADS, pages_each * PAGE_ROWS, WIDTH), "float16")
keys_by_page = keys.reshape(batch, HEADS, pages_each, PAGE_ROWS, WIDTH).swapaxes(1, 2)

with vk.record() as step:
    # Without "drop", a padding index of -1 would overwrite a live row in the last page.
    vk.assign(cache, np.s_[page, :, slot], vk.quantize(rows, Q8_0), mode="drop")
    vk.dequantize(cache[owned_pages], Q8_0, out=keys_by_page)

tokens = np.random.default_rng(0).standard_normal(keys.shape, np.float32)
for position in range(lengths.max()):
    running = position < lengths  # a sequence that has ended keeps its place in the batch
    rows[...] = tokens[:, :, position]
    page[...] = np.where(running, page_table[:, position // PAGE_ROWS], PADDING)
    slot[...] = np.where(running, position % PAGE_ROWS, PADDING)
    step.replay()

expected = gguf.quants.dequantize(gguf.quants.quantize(tokens, Q8_0), Q8_0).astype(np.float16)
for sequence, length in zip(expected, lengths):
    sequence[:, length:] = 0
assert np.array_equal(keys.numpy(), expected)
print(f"{lengths.max()} steps of {batch} sequences match gguf; the cache is {cache.nbytes:,} bytes")
