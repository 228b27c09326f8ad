"""Streams an operation with host operands through the device.

A piece is filled by the CPU, run by the GPU, and drained by the CPU. Several pieces are in each
stage at once, and that bounds the staging memory whatever the size of the job.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

import numpy as np

from vkcopy.engine import pieces, workers
from vkcopy.engine.copies import snapshot
from vkcopy.engine.operands import Operand, layout_of, refuse_while_recording
from vkcopy.engine.staging import Staged, mapped_array, pinned_view
from vkcopy.engine.views import View
from vkcopy.errors import DeviceError
from vkcopy.runtime.context import Context
from vkcopy.runtime.stream import Submit

PIECES_A_STAGE = 3
# Up to this size, the caller's thread is done before others would have helped.
INLINE_BYTES = 5 << 20
MIN_PIECE_BYTES = 4 << 20

Operation = Callable[..., None]


def stream(
    device: Context,
    operation: Operation,
    dst: Operand,
    sources: Sequence[Operand],
    *,
    rank: int | None = None,
    progress: bool = False,
) -> None:
    """Calls `operation(dst, *sources)` with views of matching pieces.

    The operands share their first `rank` axes, by default all. Later axes are never cut.
    """
    operands = [dst, *sources]
    hosts = [each for each in operands if isinstance(each, np.ndarray)]
    if not hosts:
        operation(*operands)
        return
    refuse_while_recording("a host array")
    if not hosts[0].size:
        device.stream.check_usable()
        return
    # A pinned array needs no staging. Beside a byte-swapped one, its view could hide an overlap.
    native = all([each.dtype.isnative for each in hosts])
    pinned = [each for each in hosts if native and pinned_view(device, each)]
    overlapping = len(hosts) > 1 and any(np.may_share_memory(hosts[0], each) for each in hosts[1:])
    try:
        if len(pinned) == len(hosts) and not overlapping and not progress:
            _queue_pinned(device, operation, operands, rank)
        else:
            new_piece = partial(_StagedPiece, device, operation, bool(pinned))
            _run(device, new_piece, operands, rank, progress)
        if pinned:
            _wait_for_results(device)
    except BaseException:
        # After Ctrl-C too, the GPU is done with the caller's memory and with the staging.
        device.stream.hold(pinned, 0)
        with suppress(DeviceError):
            device.stream.wait()
        raise


def raise_faults(device: Context, dst: Operand) -> None:
    """Ends an operation. One that wrote host memory has waited, so it reports faults."""
    if isinstance(dst, np.ndarray):
        device.wait()


def _queue_pinned(
    device: Context, operation: Operation, operands: Sequence[Operand], rank: int | None
) -> None:
    """With nothing to stage, pieces need no waits. They only bound temporaries and submits."""
    piece_bytes = device.limits.buffer_bytes
    if _host_bytes(operands) <= piece_bytes:
        operation(*_seen_by(device, operands))
        return
    for parts, _ in pieces.cut(operands, rank, piece_bytes):
        operation(*_seen_by(device, parts))
        device.stream.flush()


def _seen_by(device: Context, operands: Sequence[Operand]) -> list[Operand]:
    """The operands, with each pinned array replaced by the device's view of it."""
    seen = [a if isinstance(a, View) else pinned_view(device, a) or a for a in operands]
    device.stream.check_usable()  # a device that another thread has closed knows no pinned arrays
    return seen


def _host_bytes(operands: Sequence[Operand]) -> int:
    return sum([layout_of(a).unbroadcast.nbytes for a in operands if isinstance(a, np.ndarray)])


def _wait_for_results(device: Context) -> None:
    check_receipt = device.request_receipt()
    device.stream.wait()
    check_receipt()


def move_directly(device: Context, dst: Operand, src: Operand, progress: bool) -> bool:
    """Copies with the CPU alone if that is one linear pass through unified memory."""
    if not device.limits.unified_memory or isinstance(dst, View) == isinstance(src, View):
        return False
    to, of = layout_of(dst), layout_of(src)
    if to.dtype != of.dtype or not to.size or not to.compact.same_steps(of.compact):
        return False
    refuse_while_recording("a host array")
    if isinstance(src, View):
        _wait_for_results(device)
    else:
        device.stream.wait()
    arrays = [mapped_array(each) if isinstance(each, View) else each for each in (dst, src)]
    _run(device, _Piece, arrays, None, progress)
    return True


class _Piece:
    """A piece that the CPU copies straight from its source to its destination."""

    def __init__(self, parts: Sequence[Operand], chunk_bytes: int) -> None:
        self.parts = parts
        self.chunk_bytes = chunk_bytes
        self.moves = workers.Moves()

    def move(self, dst: np.ndarray, src: np.ndarray) -> None:
        threaded = self.chunk_bytes and dst.nbytes >= workers.MIN_CHUNK_BYTES
        self.moves.start(dst, src, -(-dst.nbytes // self.chunk_bytes) if threaded else 0)

    def fill(self) -> None:
        self.move(*map(np.asarray, self.parts))

    def launch(self) -> None:
        self.moves.finish()

    def drain(self) -> None:
        pass


class _StagedPiece(_Piece):
    """A piece that passes through staging and the GPU."""

    def __init__(
        self,
        device: Context,
        operation: Operation,
        use_pinned: bool,
        parts: Sequence[Operand],
        chunk_bytes: int,
    ) -> None:
        super().__init__(parts, chunk_bytes)
        self.device = device
        self.operation = operation
        self.use_pinned = use_pinned
        self.submit: Submit | None = None

    def fill(self) -> None:
        if self.use_pinned:
            self.parts = _seen_by(self.device, self.parts)
        self.staged = {
            position: Staged(self.device, part)
            for position, part in enumerate(self.parts)
            if isinstance(part, np.ndarray)
        }
        for position, each in self.staged.items():
            if position:
                self.move(each.mirror, each.host)

    def launch(self) -> None:
        self.moves.finish()
        views, nbytes = list(self.parts), 0
        try:
            for position, each in self.staged.items():
                repeats = each.mirror.nbytes < each.view.layout.nbytes  # must not cross the bus
                views[position] = snapshot(each.view) if repeats else each.view
                nbytes += each.mirror.nbytes
            self.operation(*views)
        finally:
            self.device.stream.hold([each.view.block for each in self.staged.values()], nbytes)
        if 0 in self.staged:
            self.check_receipt = self.device.request_receipt()
        if 0 in self.staged or self.chunk_bytes:
            self.submit = self.device.stream.flush()

    def drain(self) -> None:
        self.device.stream.wait_for(self.submit)
        if result := self.staged.get(0):
            self.check_receipt()
            self.move(result.host, result.mirror)
        self.staged = {0: result} if result else {}


def _run(
    device: Context,
    new_piece: Callable[[Sequence[Operand], int], _Piece],
    operands: Sequence[Operand],
    rank: int | None,
    progress: bool,
) -> None:
    total = _host_bytes(operands)
    if total <= min(INLINE_BYTES, device.limits.piece_bytes) and not (progress and total):
        piece = new_piece(operands, 0)
        piece.fill()
        piece.launch()
        piece.drain()
        return
    # Small jobs get small pieces and chunks, so that every thread has one.
    piece_bytes = min(device.limits.piece_bytes, max(MIN_PIECE_BYTES, total // 4))
    chunk_bytes = max(workers.MIN_CHUNK_BYTES, min(total, 2 * piece_bytes) // workers.COUNT)
    parts = pieces.cut(operands, rank, piece_bytes)
    with _progress_bar(progress, total) as advance:
        _pipeline(((new_piece(each, chunk_bytes), share) for each, share in parts), advance)


def _pipeline(upcoming: Iterable[tuple[_Piece, float]], advance: Callable[[float], object]) -> None:
    filling: deque[tuple[_Piece, float]] = deque()
    running: deque[tuple[_Piece, float]] = deque()
    draining: deque[tuple[_Piece, float]] = deque()

    def step(depth: int) -> None:
        """Moves pieces on until no stage holds more than `depth`, or one on the GPU."""
        while len(filling) > depth or (running and not depth):
            if filling:
                filling[0][0].launch()
                running.append(filling.popleft())
            if len(running) > bool(depth or filling):
                draining.append(running.popleft())
                draining[-1][0].drain()
        while len(draining) > depth:
            draining[0][0].moves.finish()
            advance(draining.popleft()[1])

    try:
        for entry in upcoming:
            filling.append(entry)
            entry[0].fill()
            step(PIECES_A_STAGE)
        step(0)
    finally:
        # After an error or Ctrl-C too, no thread touches the caller's memory once this returns.
        for piece, _ in (*filling, *draining):
            piece.moves.finish()


@contextmanager
def _progress_bar(wanted: bool, total: int) -> Iterator[Callable[[float], object]]:
    """Gives a function that takes the share of the job just done."""
    if not wanted:
        yield bool
        return
    from tqdm import tqdm  # slow to import

    with tqdm(total=total, desc="vkcopy", unit="B", unit_scale=True) as bar:
        yield lambda share: bar.update(min(share * total, total - bar.n))
