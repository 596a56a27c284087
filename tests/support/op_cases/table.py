"""The table that the other modules fill, and groups of element types."""

import os
import re
from itertools import cycle

from support.op_case import FLOATS, Case, Draw

__all__ = ["TABLE", "Case", "cases", "some_cases"]

LONG = os.environ.get("HYPOTHESIS_PROFILE") == "long"

SIGNED = (*FLOATS, "i32", "i64", "i8")
REAL = (*SIGNED, "ui8")
COMPLEX = ("complex<f32>",)
INEXACT = FLOATS + COMPLEX
NUMBER = REAL + COMPLEX
ANY = (*REAL, "i1")
INDEX = ("i32", "i64")

TABLE = {}
"""For each op, without "tf.": its element types, and a function from a `Draw` to a `Case`."""


def cases(op, count=2, elements=None, values="plain"):
    """`count` cases for each element type that the op takes, or for those among `elements`.

    `values` is "plain", "ties", "special" or "empty": see `Draw`.
    """
    taken, make = TABLE[op := op.removeprefix("tf.")]
    chosen = [element for element in taken if elements is None or element in elements]
    return [make(Draw(op, element, values, i)) for element in chosen for i in range(count)]


def some_cases(op, values, elements=None, windows=2):
    """A few that cover these kinds of values and each element type. Many more if `LONG`.

    An op with a window, or with as many attributes, gets `windows` cases of each kind.
    """
    chosen = [element for element in TABLE[op][0] if elements is None or element in elements]
    if LONG:
        return [case for kind in values for case in cases(op, 10, chosen, kind)]
    count = windows if re.search("Conv|Pool|Resize|Strided|Einsum", op) else 1
    found = [case for kind in values for case in cases(op, count, chosen[:1], kind)]
    for element, kind in zip(chosen[1:], cycle(values), strict=False):
        found += cases(op, 1, [element], kind)
    return found


def row(ops, elements):
    def add(make):
        TABLE.update(dict.fromkeys(ops.split(), (elements, make)))
        return make

    return add
