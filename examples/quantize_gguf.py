"""Quantizes an F16, BF16 or F32 GGUF file, with the bytes that llama-quantize writes.

    python examples/quantize_gguf.py model-f16.gguf model-q4_k.gguf --type q4_K
    python examples/quantize_gguf.py model-f16.gguf out.gguf --like other-Q4_K_M.gguf

Tensors pass through in runs of rows, so memory does not grow with the model.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import gguf
import ml_dtypes
import numpy as np
from gguf import GGMLQuantizationType as Type
from tqdm import tqdm

import vkcopy as vk

RUN_BYTES = 128 << 20
FLOATS = {Type.F32: np.float32, Type.F16: np.float16, Type.BF16: ml_dtypes.bfloat16}
# llama.cpp reads these matrices as plain floats, or they are too small and sensitive to quantize.
KEPT = ("_norm.", "position_embd", "token_types", "ffn_gate_inp", "conv", "time_mix_", "rel_b")
FILE_TYPE, VERSION = gguf.Keys.General.FILE_TYPE, gguf.Keys.General.QUANTIZATION_VERSION


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("source", type=Path)
    parser.add_argument("target", type=Path)
    types = parser.add_mutually_exclusive_group(required=True)
    types.add_argument("--type", type=str.upper, help="the type of all weight matrices")
    types.add_argument("--like", type=Path, help="take each tensor's type from this GGUF")
    parser.add_argument("--imatrix", type=Path, help="an importance matrix from llama-imatrix")
    options = parser.parse_args()
    if options.type and options.type not in Type.__members__:
        parser.error(f"unknown type {options.type}; for a mix such as Q4_K_M, use --like")
    return options


def shape_of(tensor: gguf.ReaderTensor) -> tuple[int, ...]:
    return tuple(reversed(tensor.shape.tolist()))


def one_type(model: gguf.GGUFReader, kind: Type) -> dict[str, Type]:
    """Matrices whose rows are not whole blocks keep their type, as all other tensors do."""

    def suits(tensor: gguf.ReaderTensor) -> bool:
        shape, name = shape_of(tensor), tensor.name
        is_weight = name.endswith("weight") and not any(part in name for part in KEPT)
        is_matrix = tensor.tensor_type in FLOATS and tensor.n_elements > shape[-1]
        return is_weight and is_matrix and shape[-1] % gguf.GGML_QUANT_SIZES[kind][0] == 0

    types = {each.name: kind for each in model.tensors if suits(each)}
    if not types:
        raise ValueError(f"the model has no float matrix whose rows are whole {kind.name} blocks")
    return {each.name: each.tensor_type for each in model.tensors} | types


def types_like(model: gguf.GGUFReader, other: gguf.GGUFReader) -> dict[str, Type]:
    types = {each.name: each.tensor_type for each in other.tensors}
    if missing := [each.name for each in model.tensors if each.name not in types]:
        raise ValueError(f"the file after --like has no tensor {missing[0]}")
    return types


def importance_of(tensor: gguf.ReaderTensor, imatrix: dict[str, np.ndarray]) -> np.ndarray | None:
    """A row for each expert: the mean square of its inputs, or ones if it had none."""
    if (sums := imatrix.get(f"{tensor.name}.in_sum2")) is None:
        return None
    counts = imatrix[f"{tensor.name}.counts"].reshape(-1, 1)
    *experts, _, columns = (1, *shape_of(tensor))
    if sums.size != np.prod(experts, dtype=int) * columns:
        raise ValueError(f"the importance matrix has {sums.size} entries, which do not fit")
    sums = sums.reshape(len(counts), -1)
    return np.divide(sums, counts, out=np.ones_like(sums), where=counts > 0).reshape(-1, columns)


def runs_of(file: BinaryIO, tensor: gguf.ReaderTensor) -> Iterator[tuple[int, np.ndarray]]:
    """Runs of rows as bytes, each with its expert. They are read, as mapped pages would pile up."""
    *experts, rows, _ = (1, *shape_of(tensor))
    count = np.prod(experts, dtype=int)
    row_bytes = tensor.n_bytes // (count * rows)
    buffer = np.empty((min(rows, RUN_BYTES // row_bytes or 1), row_bytes), np.uint8)
    file.seek(tensor.data_offset)
    for expert in range(count):
        for first in range(0, rows, len(buffer)):
            run = buffer[: rows - first]
            if file.readinto(run) != run.nbytes:
                raise ValueError("the file ends too early")
            yield expert, run


def encoded(run: np.ndarray, old: Type, new: Type, importance: np.ndarray | None) -> np.ndarray:
    if new == old:
        return run
    values = run.view(FLOATS[old])
    out = np.empty(gguf.quant_shape_to_byte_shape(values.shape, new), np.uint8)
    typed = out.view(FLOATS[new]) if new in (Type.F32, Type.F16) else out
    vk.quantize(values, new, importance=importance, out=typed)
    return out


def write_header(
    path: Path, model: gguf.GGUFReader, types: dict[str, Type], file_type: int | None
) -> None:
    writer = gguf.GGUFWriter(path, model.fields[gguf.Keys.General.ARCHITECTURE].contents())
    writer.data_alignment = int(model.alignment)
    for name, field in model.fields.items():
        if not name.startswith("GGUF.") and name not in (*writer.kv_data[0], FILE_TYPE, VERSION):
            writer.add_key_value(name, field.contents(), field.types[0], field.types[-1])
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    if file_type is not None:
        writer.add_file_type(file_type)
    for tensor in model.tensors:
        shape = gguf.quant_shape_to_byte_shape(shape_of(tensor), kind := types[tensor.name])
        writer.add_tensor_info(tensor.name, shape, np.dtype("u1"), int(np.prod(shape)), kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    writer.close()


def write_tensors(
    path: Path, source: Path, model: gguf.GGUFReader, types: dict[str, Type], imatrix: dict
) -> None:
    bar = tqdm(total=sum(each.n_bytes for each in model.tensors), unit="B", unit_scale=True)
    with source.open("rb") as file, path.open("ab") as out, bar:
        for tensor in model.tensors:
            out.write(bytes(-out.tell() % int(model.alignment)))
            try:
                importance = importance_of(tensor, imatrix)
                for expert, run in runs_of(file, tensor):
                    own = None if importance is None else importance[expert]
                    out.write(encoded(run, tensor.tensor_type, types[tensor.name], own))
                    bar.update(run.nbytes)
            except ValueError as error:
                raise ValueError(f"{tensor.name}: {error}") from None
        out.write(bytes(-out.tell() % int(model.alignment)))


def open_gguf(path: Path) -> gguf.GGUFReader:
    try:
        reader = gguf.GGUFReader(path)
    except (ValueError, IndexError) as error:
        raise ValueError(f"{path} is not a whole GGUF file: {error}") from None
    if reader.endianess != gguf.GGUFEndian.LITTLE:
        raise ValueError(f"{path} is big-endian, and vkcopy's blocks are little-endian")
    return reader


def main(options: argparse.Namespace) -> None:
    if options.target.exists() and options.target.samefile(options.source):
        raise ValueError("the target is the source")
    model = open_gguf(options.source)
    if options.like:
        other = open_gguf(options.like)
        types, field = types_like(model, other), other.get_field(FILE_TYPE)
        file_type = field.contents() if field else None
    else:
        types, known = one_type(model, Type[options.type]), gguf.LlamaFileType.__members__
        file_type = known.get(f"MOSTLY_{options.type}", known.get(f"MOSTLY_{options.type}_S"))
    for tensor in model.tensors:
        if (kind := types[tensor.name]) != tensor.tensor_type:
            if tensor.tensor_type not in FLOATS:
                raise ValueError(f"{tensor.name} is {tensor.tensor_type.name}, not a float type")
            vk.quantize(np.empty((0, shape_of(tensor)[-1]), np.float32), kind)  # fails early
    imatrix = {}
    if options.imatrix:
        imatrix = {each.name: each.data for each in open_gguf(options.imatrix).tensors}
        if not any(f"{each.name}.in_sum2" in imatrix for each in model.tensors):
            raise ValueError(f"{options.imatrix} has no importance for any tensor of this model")

    # The file gets its name only when it is whole.
    partial = options.target.with_name(options.target.name + ".partial")
    try:
        write_header(partial, model, types, file_type)
        write_tensors(partial, options.source, model, types, imatrix)
        partial.replace(options.target)
    finally:
        partial.unlink(missing_ok=True)
    changed = sum(types[each.name] != each.tensor_type for each in model.tensors)
    size = options.target.stat().st_size / 1e6
    print(f"{options.target}: {changed} of {len(model.tensors)} tensors quantized, {size:,.1f} MB")


if __name__ == "__main__":
    try:
        main(parse_arguments())
    except (ValueError, OSError) as error:
        raise SystemExit(f"error: {error}") from None
