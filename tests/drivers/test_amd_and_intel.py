"""AMD's and Intel's real drivers, over kernel drivers that run nothing."""

import re
import sys

import pytest
import reports
from gpus import absent_gpus, unpack
from support import compile_library, run

from vkcopy.core.abi.glsl import headers
from vkcopy.runtime.memory_types import CACHED, LOCAL

REPORTS = {
    each["name"]: each
    for each in (reports.RADEON, reports.RENOIR, reports.ARC, reports.METEOR_LAKE)
}
# AMD's "Spilled SGPRs" are counted too, although they go to other registers and not to memory.
SPILLS = re.compile(r"^((?:Spill|Scratch).*): (\d+)$", re.MULTILINE)


@pytest.fixture(scope="module")
def environments(tmp_path_factory):
    unpack()
    return absent_gpus(
        compile_library("drivers/i915.c", tmp_path_factory.mktemp("i915"), "-I/usr/include/libdrm")
    )


@pytest.mark.parametrize("gpu", REPORTS)
def test_staging_is_cached_and_a_cards_arrays_are_local(gpu, environments, vulkan_calls):
    program = """
        from vkcopy.runtime.discovery import start_vulkan

        device = vk.default_device()
        print("start")
        print("spy", *[flags for flags, _, _ in start_vulkan().reports()[0]["memory_types"]])
        array = vk.empty(100)
        vk.copyto(array, np.ones(100, "f4"))
    """
    listed, *calls = vulkan_calls(program, **environments[gpu])
    flags = list(map(int, listed.split()))
    assert flags == [each[0] for each in REPORTS[gpu]["memory_types"]]
    arrays, *staging = [flags[int(call[5:])] for call in calls if call.startswith("type=")]
    assert arrays & (CACHED if gpu == "Renoir" else LOCAL)
    assert staging and all(each & CACHED for each in staging)
    assert ("flush" in calls) == (gpu == "Meteor Lake")


@pytest.mark.slow
@pytest.mark.parametrize("gpu", REPORTS)
def test_every_kind_of_pipeline_compiles_without_spills(gpu, environments, tmp_path, pytestconfig):
    env = environments[gpu]
    preloaded = f"{env['LD_PRELOAD']} {compile_library('drivers/statistics.c', tmp_path)}"
    command = ["tests/drivers/pipelines.py", *["--every"] * pytestconfig.getoption("--thorough")]
    output = run(sys.executable, *command, **env | {"LD_PRELOAD": preloaded}).stdout

    compiled, spilling = set(), []
    for section in re.split(r"^pipeline ", output, flags=re.MULTILINE)[1:]:
        name, counts = section.splitlines()[0], SPILLS.findall(section)
        assert len(counts) >= 2, f"the driver did not count the spills of {name}"
        compiled.add(name.partition("(")[0])
        spilling += [f"{name}: {what} {count}" for what, count in counts if int(count)]
    assert not spilling, "\n".join(spilling)

    built = {f"{kernel}.{variant}" for kernel, _ in headers() for variant in kernel.variants}
    if "shaderFloat64" not in REPORTS[gpu]["features"]:
        built = {each for each in built if not each.endswith(".double")}
    assert compiled == built, "every kernel and variant needs a conformance case"
