"""Turns BGR video frames (HWC, uint8) into normalised RGB planes (CHW, float16) in one pass."""

import numpy as np

import vkcopy as vk

MEAN, DEVIATION = np.float32([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
scale, bias = 1 / (255 * DEVIATION), -MEAN / DEVIATION

frames = np.random.default_rng(0).integers(0, 256, (4, 360, 640, 3), np.uint8)
rgb_planes = vk.asarray(frames)[..., ::-1].transpose(0, 3, 1, 2)  # a view: nothing has moved yet
normalised = vk.scale(rgb_planes, scale, bias, dtype="float16")

expected = (frames[..., ::-1].transpose(0, 3, 1, 2) * scale + bias).astype(np.float16)
assert np.array_equal(normalised.numpy(), expected)
print(vk.explain(normalised, rgb_planes, scale=scale, bias=bias))
