"""Views and array creation, with NumPy as the oracle for results and for errors."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst
from support import same

import vkcopy as vk

HOST = np.arange(2 * 3 * 4 * 6, dtype="i4").reshape(2, 3, 4, 6)


@settings(max_examples=150)
@given(st.data())
def test_random_views(data):
    host, array = HOST, vk.asarray(HOST)
    for _ in range(3):
        key = data.draw(npst.basic_indices(host.shape, allow_newaxis=True))
        order = data.draw(st.permutations(range(np.ndim(host[key]))))
        if np.ndim(host[key]):
            host, array = host[key].transpose(order), array[key].transpose(order)
    same(array, host)
    assert array.flags.c_contiguous == host.flags.c_contiguous
    assert array.flags["F"] == host.flags["F"]
    shape = data.draw(st.sampled_from([(-1,), (1, -1), (*host.shape[:-2], -1), (2, -1), (-1, 3)]))
    try:
        expected = host.reshape(shape, copy=False)
    except ValueError:
        with pytest.raises(ValueError):
            array.reshape(shape, copy=False)
    else:
        same(array.reshape(shape, copy=False), expected)


@pytest.mark.parametrize(
    "expression",
    [
        "a.T",
        "a.swapaxes(-1, 1)",
        "a[:1].squeeze()",
        "a[:1, :, :1].squeeze(2)",
        "a.T.reshape(6, -1)",
        "a.reshape(4, -1, order='F')",
        "a.view('u1')[..., 1:-3].view('f4')",
        "a.view('i8')",
        "a[1, 2, 3, 4, ...]",
        "a[:, :0]",
        "a[:, :0].T.copy()",
        "a.T.ravel()",
        "a[:, ::10**30]",
        "a.astype('f2')[::-1]",
        "m.broadcast_to(a[0, :, :1], (5, 3, 4, 6))",
        "m.ascontiguousarray(a[0, 0, 0, 0, ...])",
        "m.ascontiguousarray(a.T, 'f8')",
        "m.full((2, 3), [1, 2, 3], 'u1')",
        "m.full((), 2.5)",
        "m.zeros(3)",
        "m.zeros((0, 4), 'c8')",
        "m.ones((3, 2), bool, 'F')",
        "m.zeros_like(a.T)",
        "m.asarray([[1, 2]], 'f2')",
        "m.asarray(True)",
        "a.reshape((1,) * 60 + a.shape).T.copy()",
        "m.full(3, 1 + 2j)",
    ],
)
def test_result(expression):
    same(eval(expression, {"a": vk.asarray(HOST), "m": vk}), eval(expression, {"a": HOST, "m": np}))


@pytest.mark.parametrize(
    "expression",
    [
        "a[2]",
        "a[0, 0, 0, 0, 0]",
        "a[..., ...]",
        "a[1.5]",
        "a[::0]",
        "a['x']",
        "a.transpose(0, 1)",
        "a.transpose(0, 0, 1, 2)",
        "a.swapaxes(0, 4)",
        "a.squeeze(0)",
        "a.reshape(5, -1)",
        "a.reshape(-1, -1)",
        "a.T.view('u1')",
        "a[..., :3].view('i8')",
        "m.broadcast_to(a, (3, 4, 6))",
        "m.empty(-1)",
        "m.empty(1.5)",
        "m.empty((2**40, 2**40))",
        "m.empty((1,) * 65)",
        "m.empty(2**50, 'u1')",
        "m.empty(3, order='X')",
        "m.asarray([300], 'u1')",
        "len(a[0, 0, 0, 0, ...])",
        "bool(a)",
        "m.empty(2**62, 'f8')",
    ],
)
def test_error(expression):
    with pytest.raises(Exception) as expected:
        eval(expression, {"a": HOST, "m": np})
    with pytest.raises(MemoryError if issubclass(expected.type, MemoryError) else expected.type):
        eval(expression, {"a": vk.asarray(HOST), "m": vk})


@pytest.mark.parametrize("dtype", ["U3", object, "M8[s]", np.longdouble, "i4,i4"])
def test_unsupported_dtype(dtype):
    with pytest.raises(TypeError, match="unsupported dtype"):
        vk.asarray(np.zeros(2, dtype))


def test_attributes():
    a = vk.asarray(HOST)[1:, ::-1]
    assert (a.shape, a.strides, a.nbytes) == (HOST[1:].shape, (288, -96, 24, 4), 288)
    assert (a.ne, a.nb) == ((6, 4, 3, 1), (4, 24, -96, 288))
    assert a[0, 1].address == a.address - 96
    assert a.device is vk.default_device()


def test_orders():
    assert vk.asarray(HOST.T).strides == vk.empty_like(HOST.T).strides == HOST.T.strides
    assert vk.asarray(HOST.T, order="C").flags.c_contiguous
    assert vk.asarray(HOST, order="F").flags.f_contiguous
    array = vk.asarray(HOST)
    assert vk.asarray(array) is vk.ascontiguousarray(array) is array
    assert array.T.astype("i4").flags.c_contiguous


def test_as_strided_stays_inside_the_allocation():
    a = vk.asarray(np.arange(10, dtype="i4"))
    same(vk.as_strided(a[4:], (3, 2), (-4, 8), offset=4), np.int32([[5, 7], [4, 6], [3, 5]]))
    for shape, strides, offset in [
        ((11,), (4,), 0),
        ((2,), (-4,), 0),
        ((1,), (4,), 37),
        ((2,), (2**70,), 0),
    ]:
        with pytest.raises(ValueError, match="out of bounds"):
            vk.as_strided(a, shape, strides, offset)


def test_views_that_overlap_themselves_are_read_only():
    a = vk.zeros(8, "f4")
    for view in (
        vk.as_strided(a, (2, 2), (4, 4)),
        vk.broadcast_to(a, (2, 8)),
        vk.broadcast_to(a, (2, 8))[0],
    ):
        assert not view.flags.writeable
        with pytest.raises(ValueError, match="read-only"):
            vk.copyto(view, vk.ones(view.shape, "f4"))
    interleaved = vk.as_strided(a, (2, 3), (12, 8))
    interleaved[...] = [[1, 2, 3], [4, 5, 6]]
    same(a, np.float32([1, 0, 2, 4, 3, 5, 0, 6]))
