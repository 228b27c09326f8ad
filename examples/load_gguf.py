"""Loads the tensors of a GGUF file, whatever their formats, into PyTorch as bfloat16.

    python examples/load_gguf.py model-Q4_K_M.gguf

Only the blocks cross the bus. The GPU decodes them into the memory that the tensors then use.
"""

import argparse
import time
from pathlib import Path

import gguf
import torch
from tqdm import tqdm

import vkcopy as vk


def load(tensor: gguf.ReaderTensor, device: str) -> torch.Tensor:
    if tensor.data.dtype.kind == "i":  # a table of indices, which bfloat16 would round
        array = vk.asarray(tensor.data)
    else:
        array = vk.dequantize(tensor.data, tensor.tensor_type, "bfloat16")
    # With .cuda() the tensor shares the array's memory and keeps it alive. Without, it is a copy.
    return torch.from_dlpack(array.cuda() if device == "cuda" else array)


def load_all(model: gguf.GGUFReader, device: str) -> dict[str, torch.Tensor]:
    if model.endianess != gguf.GGUFEndian.LITTLE:
        raise ValueError("the file is big-endian; convert it with gguf-convert-endian")
    return {each.name: load(each, device) for each in tqdm(model.tensors, unit="tensor")}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", type=Path)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda", help="PyTorch's")
    options = parser.parse_args()

    model, start = gguf.GGUFReader(options.model), time.perf_counter()
    tensors = load_all(model, options.device)
    seconds, nbytes = time.perf_counter() - start, sum(each.nbytes for each in tensors.values())
    print(f"{len(tensors)} tensors, {nbytes:,} bytes on {options.device}, in {seconds:.2f} s")


if __name__ == "__main__":
    main()
