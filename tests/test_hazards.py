"""The barrier logic, directly: the validation layer cannot see through device addresses."""

from hypothesis import given, settings
from hypothesis import strategies as st
from support import same

import vkcopy as vk
from vkcopy.runtime.hazards import Hazards

ranges = st.lists(
    st.tuples(st.integers(0, 60), st.integers(1, 8)).map(lambda r: (r[0], sum(r))), max_size=2
)


def addresses(spans):
    return {address for span in spans for address in range(*span)}


@settings(max_examples=300)
@given(st.lists(st.tuples(ranges, ranges), max_size=20))
def test_a_barrier_comes_exactly_on_a_hazard(work):
    hazards, read, written = Hazards(), set(), set()
    for reads, writes in work:
        new_reads, new_writes = addresses(reads), addresses(writes)
        needed = bool(new_reads & written or new_writes & (read | written))
        assert hazards.admit(reads, writes) == needed
        read, written = (
            (new_reads, new_writes) if needed else (read | new_reads, written | new_writes)
        )


def barriers_of(monkeypatch, work):
    work()  # tables and constants are in place after this
    vk.synchronize()
    seen, admit = [], Hazards.admit
    monkeypatch.setattr(Hazards, "admit", lambda *args: seen.append(admit(*args)) or seen[-1])
    work()
    return seen


def test_operations_declare_what_they_touch(monkeypatch):
    a, b, c, factor = vk.zeros((4, 8, 8), "f4")

    def work():
        vk.copyto(b, a)
        vk.copyto(c, a.T)  # two readers
        vk.copyto(a, factor)  # write after read
        vk.copyto(b, a)  # read after write
        vk.copyto(b, c)  # write after write
        vk.copyto(a, factor, scale=b, bias=factor)  # a factor is read too

    assert barriers_of(monkeypatch, work) == [False, False, True, True, True, True]


def test_reused_memory_meets_a_barrier(monkeypatch):
    with vk.Device() as device:
        a, b = vk.zeros((2, 100), "f4", device=device)
        seen = barriers_of(monkeypatch, lambda: (vk.copyto(b, a.copy()), a.copy()))
    assert seen == [False, True, True]


def test_three_steps_in_one_submit():
    a = vk.zeros(1 << 20, "f4")
    for _ in range(3):
        vk.scale(a, 1, 1, out=a)
    same(a, vk.full(a.shape, 3, "f4"))
