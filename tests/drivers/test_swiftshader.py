"""The conformance cases on SwiftShader, which shares no code with Mesa and really executes.

It has no 8- or 16-bit storage and promises no rounding mode, so it takes the paths for those.
"""

import re
import sys

import pytest
from gpus import SWIFTSHADER, unpack
from support import run, run_python

from vkcopy.check.cases import CASES

# It is slow. So without --thorough it runs the cases that start from uint8 or float16, which are
# the types that its shaders treat in their own way, and a few more.
SAMPLE = re.compile(
    r"((?!int\d|float\d|complex\d).)* (uint8|float16)"
    r"|reshape|cast tiled uint32|saturate bfloat16|scale contiguous float32|layouts complex128"
)
FAMILIES = sorted({name.split()[0] for name in CASES})


@pytest.fixture(scope="module", autouse=True)
def _unpacked():
    unpack()


def test_it_opens_with_the_least_that_we_need():
    listing = run(sys.executable, "-m", "vkcopy", **SWIFTSHADER).stdout
    assert "words shaders" in listing and "default: SwiftShader" in listing


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
def test_cases(family, pytestconfig):
    names = [name for name in CASES if name.split()[0] == family]
    if not pytestconfig.getoption("--thorough"):
        names = list(filter(SAMPLE.match, names))
    assert names
    program = f"""
        from vkcopy.check.cases import run_case

        for name in {names}:
            print(name, flush=True)
            run_case(name, vk.default_device())
    """
    run_python(program, timeout=3600, **SWIFTSHADER)
