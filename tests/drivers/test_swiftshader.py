"""The conformance cases on SwiftShader, which shares no code with Mesa and really executes.

It has no 8- or 16-bit storage and promises no rounding mode, so it takes the paths for those.
"""

import re
import sys

import pytest
from gpus import SWIFTSHADER, unpack
from support import run, run_python

from vkcopy.check.cases import CASES

# It is slow, so these repeats with other types wait for --thorough.
REPEATS = re.compile(
    r"cast contiguous (?!float16|uint8)|cast \w+ (?!float16|float32|uint8|int64)"
    r"|saturate (?!bfloat16)|channels float32|\w*quantize (?!q8_0).* (bfloat16|float32)"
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
        names = [name for name in names if not REPEATS.match(name)]
    assert names
    program = f"""
        from vkcopy.check.cases import run_case

        for name in {names}:
            print(name, flush=True)
            run_case(name, vk.default_device())
    """
    run_python(program, timeout=3600, **SWIFTSHADER)
