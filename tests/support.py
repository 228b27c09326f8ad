"""Helpers that the tests share."""

import os
import re
import subprocess
import sys
import textwrap
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest

from vkcopy.check.oracle import require_same
from vkcopy.core.limits import Limits

ROOT = Path(__file__).parent.parent
MINIMUM_LIMITS = asdict(Limits())
seeds = pytest.mark.parametrize("seed", range(4))
TINY_LIMITS = MINIMUM_LIMITS | {
    "group_count": 3,
    "narrow_storage": True,
    "span_bytes": 50_000,
    "submit_bytes": 120_000,
    "piece_bytes": 20_000,
    "buffer_bytes": 30_000,
    "bus_bytes": 35_000,
}


def same(actual, expected):
    require_same(np.asarray(actual), np.asarray(expected))


def same_outcome(ours, numpys):
    """Two calls give equal arrays, or ours raises the error that NumPy's does."""
    try:
        expected = numpys()
    except Exception as error:
        with pytest.raises(MemoryError if isinstance(error, MemoryError) else type(error)):
            ours()
        return
    actual = ours()
    several = isinstance(expected, list | tuple)
    assert not several or (type(actual), len(actual)) == (type(expected), len(expected))
    for each, wanted in zip(actual, expected) if several else [(actual, expected)]:
        same(each, wanted)


def assert_valid(output):
    assert not re.search(r"Validation (Error|Warning)|VUID-|SYNC-HAZARD", output), output


def run(*command, check=True, cwd=ROOT, timeout=900, **env):
    result = subprocess.run(
        command, cwd=cwd, env=os.environ | env, capture_output=True, text=True, timeout=timeout
    )
    if check:
        assert result.returncode == 0, result.stdout + result.stderr
        assert_valid(result.stdout + result.stderr)
    return result


def run_python(code, **options):
    """Runs code in a new interpreter, which must end cleanly."""
    program = "import numpy as np, pytest, vkcopy as vk\n" + textwrap.dedent(code)
    return run(sys.executable, "-c", program, **options)


def compile_glsl(source, folder):
    path = folder / "shader.comp"
    path.write_text(source)
    run("glslangValidator", "--target-env", "vulkan1.2", "-o", folder / "shader.spv", path)
    return (folder / "shader.spv").read_bytes()


def compile_library(source, folder, *flags):
    """A shared library from a C file in tests/."""
    library = folder / Path(source).with_suffix(".so").name
    run("gcc", "-shared", "-fPIC", "-O1", "-o", library, ROOT / "tests" / source, *flags)
    return library


def count_dispatches(graph):
    return sum(len(batch.works) for each in graph._batches.values() for batch in each)
