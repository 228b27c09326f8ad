"""Feeds a PyTorch model with video frames: BGR, HWC and uint8 in; RGB, CHW and normalised out."""

import argparse

import numpy as np
import torch

import vkcopy as vk

BATCH, HEIGHT, WIDTH = 4, 360, 640
MEAN, DEVIATION = np.float32([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
SCALE, BIAS = 1 / (255 * DEVIATION), -MEAN / DEVIATION

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda", help="PyTorch's device")
device = parser.parse_args().device

model = torch.nn.Sequential(
    torch.nn.Conv2d(3, 8, kernel_size=8, stride=8),
    torch.nn.ReLU(),
    torch.nn.AdaptiveAvgPool2d(1),
    torch.nn.Flatten(),
).to(device, torch.float16)

# Any tensor can be a destination, but one in vkcopy's memory is written with no second copy.
shape = BATCH, 3, HEIGHT, WIDTH
if device == "cuda":
    batch = torch.from_dlpack(vk.empty(shape, "float16").cuda())
else:
    batch = torch.empty(shape, dtype=torch.float16)
scale, bias = vk.asarray(SCALE), vk.asarray(BIAS)

rng = np.random.default_rng(0)
for _ in range(3):
    frames = rng.integers(0, 256, (BATCH, HEIGHT, WIDTH, 3), np.uint8)  # as a decoder gives them
    rgb_planes = frames[..., ::-1].transpose(0, 3, 1, 2)  # a view: nothing has moved yet
    vk.copyto(batch, rgb_planes, scale=scale, bias=bias)
    with torch.inference_mode():
        features = model(batch)  # neither side needs a call to synchronize

    assert np.array_equal(batch.cpu().numpy(), (rgb_planes * SCALE + BIAS).astype(np.float16))
print(f"the frames match NumPy, and gave {tuple(features.shape)} features on {features.device}")
