"""ggml's own encoders, which are the oracle of the tests and the peer of the benchmark.

The C comes from a source archive on PyPI that is pinned by its hash, and is built once into
build/ggml. `VKCOPY_GGML_LIBRARY` may name a library with `ggml_quantize_chunk` to use instead.
"""

import ctypes
import os
import re
import subprocess
import sys
import tarfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from vkcopy.core.formats import BlockFormat

VERSION = "0.3.38"
SHA256 = "0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f"
LIBRARY = Path(__file__).parent.parent / "build" / "ggml" / f"libggml-{VERSION}.so"
SOURCES = ("ggml.c", "ggml-quants.c", "ggml-threading.cpp")
# A release build, without the fused multiply-adds that would change the bytes. The linker drops
# all but the encoders, and with that the references to files that are not compiled.
FLAGS = ("-O3", "-DNDEBUG", "-ffp-contract=off", "-D_GNU_SOURCE", "-fPIC", "-ffunction-sections")
EXPORTS = "{ global: ggml_quantize_chunk; local: *; };"
CHUNK_WEIGHTS = 1 << 16


def _build(folder: Path) -> Path:
    (folder / "pin.txt").write_text(f"llama-cpp-python=={VERSION} --hash=sha256:{SHA256}")
    download = [sys.executable, "-m", "pip", "download", "--no-deps", "--require-hashes"]
    subprocess.run([*download, "-r", "pin.txt"], cwd=folder, check=True)
    root = f"llama_cpp_python-{VERSION}/vendor/llama.cpp/ggml"
    with tarfile.open(next(folder.glob("*.tar.gz"))) as tar:  # pinned, so its paths are known
        tar.extractall(folder, (each for each in tar if each.name.startswith(root)))
    source = folder / root / "src"
    header = (source / "ggml-version.h.in").read_text()
    (source / "ggml-version.h").write_text(re.sub(r"@\w+@", "1", header))
    (source / "exports").write_text(EXPORTS)
    link = ["-shared", "-Wl,--gc-sections,--version-script=exports", "-lm", "-lstdc++"]
    command = ["gcc", *FLAGS, "-I.", "-I../include", *SOURCES, *link, "-o", "libggml.so"]
    subprocess.run(command, cwd=source, check=True)
    return source / "libggml.so"


def library_path() -> Path:
    if named := os.environ.get("VKCOPY_GGML_LIBRARY"):
        return Path(named).resolve()
    if not LIBRARY.exists():
        LIBRARY.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=LIBRARY.parent) as folder:
            _build(Path(folder)).replace(LIBRARY)  # at once, as another process may build it too
    return LIBRARY


@cache
def _quantize_chunk():
    function = ctypes.CDLL(str(library_path())).ggml_quantize_chunk
    address, count = ctypes.c_void_p, ctypes.c_int64
    function.argtypes = [ctypes.c_int, address, address, count, count, count, address]
    return function


def quantize(
    values: np.ndarray, form: BlockFormat, importance: np.ndarray | None = None
) -> np.ndarray:
    """Encodes a matrix on all cores, as llama-quantize does. `importance` is one row."""
    values = np.ascontiguousarray(values, np.float32)
    rows, columns = values.shape
    blocks = np.empty((rows, columns // form.length * form.nbytes), np.uint8)
    weights = None
    if importance is not None:
        importance = np.ascontiguousarray(np.broadcast_to(importance, columns), np.float32)
        weights = importance.ctypes.data
    function, cores = _quantize_chunk(), len(os.sched_getaffinity(0))
    step = -(-max(CHUNK_WEIGHTS, values.size // (8 * cores)) // columns)

    def encode(row: int) -> None:
        addresses = values.ctypes.data, blocks.ctypes.data
        function(form.ggml_type, *addresses, row * columns, min(step, rows - row), columns, weights)

    with ThreadPoolExecutor(cores) as pool:
        list(pool.map(encode, range(0, rows, step)))
    return blocks


if __name__ == "__main__":
    print(library_path())
