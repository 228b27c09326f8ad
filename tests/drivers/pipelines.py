"""Makes the conformance cases' calls on a GPU that runs nothing, to compile their pipelines.

So a new kernel is taken up as soon as it has a case. Each pipeline's name is printed before it is
compiled, and statistics.c adds what the driver says of it.
"""

import argparse
from contextlib import suppress
from unittest.mock import patch

import numpy as np

import vkcopy as vk
from vkcopy.check import cases, oracle, twins
from vkcopy.core.dtypes import size_of_code
from vkcopy.engine import copies
from vkcopy.runtime.programs import Programs


def kind_of(pipeline):
    """Pipelines of one kind differ only in their types, and hold as much in registers."""
    given = pipeline.constants
    sizes = [size_of_code(code) for code in (given.dst_type, given.src_type, given.work_type)]
    shape = given.pack, given.unroll, given.scaling
    return pipeline.kernel, pipeline.variant, *sizes, *shape, *pipeline.own


def compile_pipelines(identify):
    """Compiles the first pipeline of each identity, which then stands in for the others."""
    compiled, specialize = {}, Programs._specialize

    def specialize_once(programs, pipeline):
        identity = identify(pipeline)
        if identity not in compiled:
            print(f"pipeline {pipeline}", flush=True)
            compiled[identity] = specialize(programs, pipeline)
        return compiled[identity]

    def pretend_download(view, *_):
        return np.ones(view._layout.shape, view._layout.dtype)

    with (
        patch.object(Programs, "_specialize", specialize_once),
        patch.object(Programs, "request_receipt", lambda _: lambda: None),
        patch.object(copies, "downloaded", pretend_download),
        patch.object(oracle, "require_same"),
        patch.object(twins, "require_same"),
        vk.Device() as device,
    ):
        for name in cases.CASES:
            with suppress(oracle.Mismatch):
                cases.run_case(name, device)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", action="store_true", help="and not just one of each kind")
    compile_pipelines(repr if parser.parse_args().every else kind_of)
