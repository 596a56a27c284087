"""Ops that are nearly valid: a case with one of its types, attributes or constants changed."""

import random
import re
from dataclasses import replace

import numpy as np

from support.op_case import DTYPES, ELEMENTS, Operand, tensor_text, type_text
from support.op_cases import LONG, TABLE, cases

OTHER_ELEMENTS = (
    *("f16", "bf16", "f32", "f64", "i1", "i8", "i16", "i32", "i64", "ui8", "ui16", "ui32", "ui64"),
    *("complex<f32>", "!tf_type.string"),
)


def some_mutants(op):
    """A seeded sample, or all those of several cases if `LONG`."""
    drawn = cases(op, 6 if LONG else 3, TABLE[op][0][:1])
    drawn.sort(key=lambda case: -sum(operand.array.ndim for operand in case.operands))
    found = [*retyped(drawn[0])]
    for case in drawn[: 3 if LONG else 1]:
        found += mutants(case)
    return found if LONG else random.Random(op).sample(found, min(len(found), 6))


def mutants(case):
    """For each: what was changed, the module's text, and its inputs."""
    results = [tensor_text(None, element) for element in case.elements]
    for i, result in enumerate(case.results[: len(results)]):
        results[i] = tensor_text(result.shape, case.elements[i])
    unranked = [tensor_text(None, element) for element in case.elements]
    for change, other in other_cases(case):
        types = [type_text(operand, "static") for operand in other.operands]
        yield change, other.text_with(types, results), other.inputs
        yield f"{change}, unranked results", other.text_with(types, unranked), other.inputs
    types = [type_text(operand, "static") for operand in case.operands]
    for i, type in enumerate(results[: case.defined]):
        for change, other in _other_types(type):
            text = case.text_with(types, [*results[:i], other, *results[i + 1 :]])
            yield f"result {i} {change}", text, case.inputs
    for i, operand in enumerate(case.operands):
        for form in ("dynamic", "unranked"):
            loose = [*case.operands[:i], Operand(operand.array), *case.operands[i + 1 :]]
            blurred = [*types[:i], type_text(operand, form), *types[i + 1 :]]
            other = case if operand.kind != "constant" else replace(case, operands=tuple(loose))
            yield f"operand {i} {form}", other.text_with(blurred, results), other.inputs
            for change, type in _other_types(results[0]) if results else ():
                text = other.text_with(blurred, [type, *results[1:]])
                yield f"operand {i} {form}, result 0 {change}", text, other.inputs
    yield "one more result", case.text_with(types, [*results, *results[-1:]]), case.inputs
    yield "one result less", case.text_with(types, results[:-1]), case.inputs


def retyped(case):
    """The same, for the case with its main element type changed throughout."""
    main = {ELEMENTS[o.array.dtype] for o in case.operands if o.kind != "constant"}
    text = case.text()
    for old in sorted(main):
        for new in OTHER_ELEMENTS:
            if not re.search(f"tf.Const.*{old}>", text):
                yield f"{old} as {new}", re.sub(rf"(?<=[<x]){old}>", f"{new}>", text), None


def other_cases(case):
    operands = case.operands
    for i, operand in enumerate(operands):
        for change, array in _other_arrays(operand):
            other = (*operands[:i], Operand(array, operand.kind), *operands[i + 1 :])
            yield f"operand {i} {change}", replace(case, operands=other)
    if operands:
        yield "one more operand", replace(case, operands=(operands[0], *operands))
        yield "one operand less", replace(case, operands=operands[1:])
    for name, value in case.attributes.items():
        rest = {key: value for key, value in case.attributes.items() if key != name}
        yield f"no {name}", replace(case, attributes=rest)
        for change, other in _other_attributes(value):
            yield f"{name} {change}", replace(case, attributes=rest | {name: other})


def _other_shapes(shape):
    yield "rank + 1", (*shape, 1)
    yield "rank 5", (2, 1, 1, 1, 1)
    if shape:
        yield "rank - 1", shape[1:]
        yield "scalar", ()
        yield "first size + 1", (shape[0] + 1, *shape[1:])
        yield "last size + 1", (*shape[:-1], shape[-1] + 1)
        yield "last size 0", (*shape[:-1], 0)


def _other_arrays(operand):
    array = operand.array
    for change, shape in _other_shapes(array.shape):
        yield change, np.resize(array, shape)
    if array.dtype.kind != "c":
        for element in ("f32", "f16", "i32", "i64", "i8", "i1"):
            if DTYPES[element] != array.dtype:
                yield f"of {element}", array.astype(DTYPES[element])
    if operand.kind == "constant" and array.size:
        for value in (0, 1, -1, -7, 7, 2**31 - 1):
            changed = array.copy()
            changed.flat[-1] = value
            yield f"ends in {value}", changed


def _other_types(type):
    sizes, element = re.fullmatch(r"tensor<((?:\d+x)*)(.*)>", type).groups()
    shape = tuple(map(int, sizes.split("x")[:-1]))
    for change, other in _other_shapes(shape):
        yield change, tensor_text(other, element)
    for other in ("f32", "f16", "i32", "i64", "i1"):
        if other != element:
            yield f"of {other}", tensor_text(shape, other)


def _other_attributes(value):
    yield "of another kind", 1 if isinstance(value, str) else "text"
    if isinstance(value, list):
        yield from (("longer", [*value, 1]), ("shorter", value[1:]), ("empty", []))
        for number in (0, -1, 2, 50) if value else ():
            yield f"starts with {number}", [number, *value[1:]]
            middle = len(value) // 2
            yield f"has {number}", [*value[:middle], number, *value[middle + 1 :]]
    elif isinstance(value, bool):
        yield from (("negated", not value), ("as a number", 1))
    elif isinstance(value, int):
        yield from ((f"= {number}", number) for number in (0, 1, -1, 7, -7, 2**40))
    elif isinstance(value, str):
        for text in ("", "NHWC", "NCHW", "NDHWC", "NCHW_VECT_C", "EXPLICIT", "ab->abc", "@missing"):
            yield f"= {text!r}", text
