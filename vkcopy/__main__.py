"""Lists the Vulkan devices, checks one against NumPy, times its kernels, or shows a few copies."""

import argparse
import platform
import sys
from importlib.metadata import version
from time import perf_counter

import numpy as np
from tqdm import tqdm

import vkcopy as vk


def describe(info: vk.DeviceInfo) -> str:
    heading = f"{info.index}: {info.name} ({info.kind}, {info.driver})"
    if not info._capabilities:
        return f"{heading}\n   unusable: {info.problem}"
    limits = info._capabilities.limits
    return (
        f"{heading}\n   {info.memory_bytes / 2**30:.1f} GiB of memory"
        f"{', shared with the host' * limits.unified_memory}; "
        f"largest array {max(limits.allocation_bytes, limits.sparse_bytes):,} bytes; "
        f"{limits.allocations:,} allocations\n"
        f"   {limits.group_count:,} groups of {limits.group_size}; "
        f"{limits.shared_bytes:,} bytes of shared memory; {limits.push_bytes} of push constants; "
        f"{limits.shader_class} shaders"
    )


def list_devices() -> int:
    for info in vk.devices():
        print(describe(info))
    print(f"default: {vk.default_device().name}")
    return 0


def check(only: str) -> int:
    from vkcopy.check.cases import CASES, run_case

    names = [name for name in CASES if only in name]
    if not names:
        sys.exit(f"no case has {only!r} in its name")
    device, failures, start = vk.default_device(), [], perf_counter()
    for name in tqdm(names, desc="checking", unit="case", leave=False):
        try:
            run_case(name, device)
        except Exception as error:
            failures.append(f"FAILED {name}: {type(error).__name__}: {error}")
    packages = ("vkcopy", "numpy", "ml_dtypes", "gguf")
    print(", ".join(f"{package} {version(package)}" for package in packages))
    print(f"Python {platform.python_version()} on {platform.platform()}")
    print(describe(device._context.info), *failures, sep="\n")
    passed = len(names) - len(failures)
    print(f"{passed} of {len(names)} cases match, in {perf_counter() - start:.0f} s")
    if failures:
        return 1
    return 0 if only else report_speed(device)


def report_speed(device: vk.Device) -> int:
    from vkcopy.check.oracle import Mismatch
    from vkcopy.check.speed import rates

    try:
        (_, plain), *others = rates(device).items()
    except Mismatch as error:
        print(f"FAILED {error}")
        return 1
    print(f"A plain copy reads and writes {plain / 1e9:,.1f} GB/s. As a share of that:")
    for name, rate in others:
        print(f"  {name:<18}{rate / plain:5.0%}")
    return 0


def demo() -> int:
    from vkcopy.check.oracle import require_same

    device = vk.default_device()
    side = 1024 if device._context.info.kind == "cpu" else 8192
    host = np.random.default_rng(0).standard_normal((side, side), np.float32)
    array = vk.asarray(host)
    print(f"{device.name}: float32 {host.shape}")
    for name, view, dtype in [
        ("copy", lambda a: a, "float32"),
        ("cast to float16", lambda a: a, "float16"),
        ("slice [1:, 3:]", lambda a: a[1:, 3:], "float32"),
        ("transpose", lambda a: a.T, "float32"),
    ]:
        src, repeats = view(array), 5 if device._context.info.kind == "cpu" else 100
        dst = src.astype(dtype)
        require_same(dst.numpy(), view(host).astype(dtype))
        for _ in range(2):  # the first round brings the GPU's clock up
            start = perf_counter()
            for _ in range(repeats):
                vk.copyto(dst, src)
            vk.synchronize()
        rate = (src.nbytes + dst.nbytes) * repeats / (perf_counter() - start) / 1e9
        print(f"  {name:<16} {vk.explain(dst, src).kernel:<11}{rate:8.1f} GB/s  equals NumPy")
    return 0


def main() -> int:
    parser = argparse.ArgumentParser("python -m vkcopy", description=__doc__)
    parser.add_argument(
        "command", nargs="?", choices=["devices", "check", "speed", "demo"], default="devices"
    )
    parser.add_argument("--only", default="", help="check only the cases with this in their name")
    options = parser.parse_args()
    try:
        if options.command == "check":
            return check(options.only)
        if options.command == "speed":
            return report_speed(vk.default_device())
        return demo() if options.command == "demo" else list_devices()
    except vk.DeviceError as error:
        sys.exit(f"vkcopy: {error}")


if __name__ == "__main__":
    sys.exit(main())
