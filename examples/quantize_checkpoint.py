"""Quantizes a checkpoint's matrices to q4_0, and checks the bytes and the time against gguf."""

import argparse
from pathlib import Path
from time import perf_counter

import gguf
import numpy as np
from huggingface_hub import snapshot_download
from safetensors import safe_open

import vkcopy as vk

Q4_0 = gguf.GGMLQuantizationType.Q4_0

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", nargs="?", help="with .safetensors files; default: distilgpt2")
folder = parser.parse_args().folder or snapshot_download(
    "distilbert/distilgpt2", allow_patterns="*.safetensors"
)

vk.quantize(np.ones(32, np.float32), Q4_0).numpy()  # opens the device, outside the timing
ours = theirs = 0.0
count = nbytes = 0
for path in sorted(Path(folder).glob("*.safetensors")):
    with safe_open(path, "numpy") as file:
        for name in file.keys():  # noqa: SIM118
            weights = file.get_tensor(name)
            if weights.ndim != 2 or weights.shape[1] % 32 or "float" not in weights.dtype.name:
                continue
            start = perf_counter()
            blocks = vk.quantize(weights, Q4_0).numpy()
            middle = perf_counter()
            expected = gguf.quants.quantize(weights, Q4_0)
            ours, theirs = ours + middle - start, theirs + perf_counter() - middle
            assert np.array_equal(blocks, expected), f"{name} differs from gguf"
            count, nbytes = count + 1, nbytes + weights.nbytes

if not count:
    raise SystemExit(f"no float matrices with whole blocks in {folder}/*.safetensors")
print(f"{count} matrices, {nbytes / 1e6:.0f} MB, all equal to gguf's")
print(f"vkcopy on {vk.default_device().name}: {ours:.3f} s; gguf: {theirs:.3f} s")
