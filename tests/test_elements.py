"""Single elements: they act as NumPy's scalars do, also as indices."""

import numpy as np
import pytest
import torch
from support import same

import vkcopy as vk


def test_swapping_two_elements():
    a = vk.asarray(np.arange(6))
    a[0], a[1] = a[1], a[0]
    same(a, [1, 0, 2, 3, 4, 5])


@pytest.mark.parametrize(
    "element",
    [lambda a: a[1], lambda a: a[np.int8(1)], lambda a: list(a)[1], lambda a: a[1, ...][()]],
)
def test_an_element_is_a_read_only_copy(element):
    a = vk.asarray([3, 4])
    kept = element(a)
    a[...] = 0
    assert kept.item() == 4
    with pytest.raises(ValueError, match="read-only"):
        kept[...] = 1


def test_an_ellipsis_gives_the_view():
    a = vk.zeros((2, 2))
    a[1, 0, ...].fill(7)
    same(a, [[0.0, 0], [7, 0]])


@pytest.mark.parametrize("make", [vk.asarray, torch.tensor])
def test_an_element_as_an_index_gives_a_view(make):
    c, x, positions = vk.zeros((3, 2)), vk.zeros(3), make([1, 2])
    vk.copyto(c[positions[0]], 7)
    x[: positions[0]] = 1
    same(c, [[0.0, 0], [7, 7], [0, 0]])
    same(x, [1.0, 0, 0])


def test_an_element_as_an_index_in_a_recording():
    c, position, row = vk.zeros((3, 2)), vk.asarray([1]), vk.ones(2)
    with vk.record() as graph:
        c[position[0]] = row
        read = c[position[0]]
        with pytest.raises(ValueError, match="read-only"):
            vk.copyto(read, 7)
    for value in (2, 0):
        position[...], row[...] = value, value + 5
        graph.replay()
        same(read, [value + 5.0] * 2)
    same(c, [[5.0, 5], [0, 0], [7, 7]])


def test_an_element_is_a_python_number_on_demand():
    a = vk.asarray([[2.5, 3.0]])
    assert f"{a[0, 0]:.2f} {a.astype('bfloat16')[0, 0]:.1f} {a[0, 1]}" == "2.50 2.5 3.0"
    assert (a.item(1), a.item(0, -2), complex(a[0, 1])) == (3.0, 2.5, 3 + 0j)
    assert "abc"[a.astype("i1")[0, 0]] == "c"
    for wrong in (a[0, 0], a.astype("i4")[0, :1], a.astype(bool)[0, 0]):
        with pytest.raises(TypeError):
            range(wrong)


def test_a_sequence_is_no_element():
    with pytest.raises(ValueError, match="sequence"):
        vk.zeros(3)[0] = [1]
