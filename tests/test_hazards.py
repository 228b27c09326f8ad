"""The barrier logic, directly: the validation layer cannot see through device addresses."""

import pytest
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
        assert hazards.admit(writes + reads, writes) == needed
        read, written = (
            (new_reads, new_writes) if needed else (read | new_reads, written | new_writes)
        )


def commands_for(vulkan_calls, work):
    """What reaches Vulkan when `work` runs a second time, with its tables in place."""
    program = f"""
        a, b, c, factor = vk.zeros((4, 8, 8), "f4")
        for last in (False, True):
            vk.synchronize()
            print("start" * last)
            {work}
        vk.synchronize()
    """
    return "".join(call[0] for call in vulkan_calls(program))


@pytest.mark.parametrize(
    ("work", "commands"),  # d is a dispatch, b a barrier, and e the barrier that ends a list
    [
        ("vk.copyto(b, a); vk.copyto(c, a.T)", "dde"),
        ("vk.copyto(b, a); vk.copyto(a, c)", "dbde"),
        ("vk.copyto(b, a); vk.copyto(c, b)", "dbde"),
        ("vk.copyto(b, a); vk.copyto(b, c)", "dbde"),
        ("vk.copyto(b, a); vk.copyto(c, a, scale=b, bias=factor)", "dbde"),
        ("vk.copyto(b, a.copy()); a.copy()", "dbdbde"),  # the memory is used again
        ("vk.concatenate([a[:, :4], b[:, 4:]], 1, out=c)", "dde"),
        ("with vk.record() as g: vk.copyto(b, a); vk.copyto(c, b)\n            g.replay()", "dbde"),
    ],
)
def test_barriers_reach_vulkan_exactly_where_they_are_needed(work, commands, vulkan_calls):
    assert commands_for(vulkan_calls, work) == commands


def test_three_steps_in_one_submit():
    a = vk.zeros(1 << 20, "f4")
    for _ in range(3):
        vk.scale(a, 1, 1, out=a)
    same(a, vk.full(a.shape, 3, "f4"))
