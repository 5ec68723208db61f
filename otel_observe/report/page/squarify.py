"""Divides a rectangle by weight into pieces that are nearly square (Bruls, Huizing and van Wijk, 2000)."""

from collections.abc import Sequence
from typing import NamedTuple


class Box(NamedTuple):
    """In percent of the whole."""

    left: float
    top: float
    width: float
    height: float


def squarify(weights: Sequence[int], aspect: float) -> list[Box]:
    """`weights` are positive, largest first. `aspect` is the whole's width over its height."""
    boxes: list[Box] = []
    left, top, width, height = 0.0, 0.0, 100.0, 100.0
    while len(boxes) < len(weights):
        rest = weights[len(boxes) :]
        is_wide = width * aspect >= height
        row = _next_row(rest, max(width * aspect / height, height / (width * aspect)))
        share, offset = sum(row) / sum(rest), 0.0
        for weight in row:
            part = weight / sum(row)
            boxes.append(
                Box(left, top + offset * height, width * share, height * part)
                if is_wide
                else Box(left + offset * width, top, width * part, height * share)
            )
            offset += part
        if is_wide:
            left, width = left + width * share, width * (1 - share)
        else:
            top, height = top + height * share, height * (1 - share)
    return boxes


def _next_row(weights: Sequence[int], length: float) -> Sequence[int]:
    """The pieces to lay along the short side of a space that is 1 by `length`."""
    total = sum(weights)

    def worst_shape(count: int) -> float:
        row = sum(weights[:count])
        depth = length * row / total
        return max(weights[0] / row / depth, depth * row / weights[count - 1])

    count = 1
    while count < len(weights) and worst_shape(count + 1) <= worst_shape(count):
        count += 1
    return weights[:count]
