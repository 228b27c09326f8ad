"""Runs a shader of our own between two copies, with no trip through the host."""

import struct
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import vkcopy as vk

with tempfile.TemporaryDirectory() as folder:
    source, spirv = Path(__file__).with_name("relu.comp"), Path(folder, "relu.spv")
    command = ["glslangValidator", "--quiet", "--target-env", "vulkan1.2", "-o", spirv, source]
    subprocess.run(command, check=True)
    relu = vk.Kernel(spirv.read_bytes())

host = np.random.default_rng(0).standard_normal((300, 500)).astype(np.float16)
before = vk.ascontiguousarray(vk.asarray(host).T, "float32")
after = vk.empty_like(before)
relu(-(-before.size // 128), reads=[before], writes=[after], push=struct.pack("I", before.size))
result = after.T.astype("float16")

assert np.array_equal(result.numpy(), np.maximum(host, 0))
print("transpose, ReLU and transpose match NumPy")
