"""Integer arithmetic that sizes and addresses need."""

from collections.abc import Iterable


def ceil_div(numerator: int, denominator: int) -> int:
    return -(-numerator // denominator)


def round_up(value: int, multiple: int) -> int:
    return value + -value % multiple


def next_power_of_two(value: int) -> int:
    """The least power of two that is at least `value`."""
    return 1 << max(value - 1, 0).bit_length()


def common_alignment(address: int, strides: Iterable[int], at_most: int) -> int:
    """The largest power of two that divides all of these."""
    bits = address | at_most
    for stride in strides:
        bits |= stride
    return bits & -bits
