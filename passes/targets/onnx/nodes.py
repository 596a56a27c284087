"""Builds nodes, in the element types for which ONNX Runtime has kernels."""

from collections.abc import Sequence
from typing import Any

from xdsl.dialects.builtin import bf16, f32, i32, i64
from xdsl.ir import Attribute

from conv_opt.analysis.sizes import static_part
from conv_opt.diagnostics import Declined
from conv_opt.dialects.formulas.sizes import Dim
from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.dialects.onnx import NodeOp
from conv_opt.ir import shapes
from conv_opt.ir.op import TensorOp
from conv_opt.ir.shapes import Shape
from conv_opt.ir.tensors import shape_of, stored_element, tensor_type

_SINGLE = "f16 f32"
_FLOATS = f"{_SINGLE} f64"
_NUMBERS = f"{_FLOATS} i32 i64"
_UNSIGNED = "ui8 ui16 ui32 ui64"
_INTEGERS = f"i8 i16 i32 i64 {_UNSIGNED}"
ELEMENTS = f"{_FLOATS} {_INTEGERS} bf16 i1".split()
"""Of the tensors that a file may hold."""

_KERNELS = {
    _SINGLE: "Acos Acosh Asin Asinh Atan Atanh AveragePool Conv ConvTranspose Cosh Elu Erf Gelu "
    "GlobalAveragePool GlobalMaxPool HardSigmoid HardSwish LeakyRelu NonMaxSuppression PRelu "
    "Resize Selu Sinh Softplus Softsign Tan",
    _FLOATS: "Ceil Cos DFT DepthToSpace Exp Floor Gemm IsInf IsNaN LayerNormalization Log "
    "LogSoftmax MaxPool Reciprocal ReduceMean Relu Round Sigmoid Sin Softmax SpaceToDepth Sqrt "
    "Tanh",
    _NUMBERS: "ArgMax ArgMin CumSum MatMul Neg Pow Range ReduceMax ReduceMin ReduceProd ReduceSum "
    "ScatterElements TopK Where",
    f"{_NUMBERS} ui64": "Clip Max Min",
    f"{_NUMBERS} ui64 i1 i8 ui8": "Pad",
    f"{_FLOATS} {_INTEGERS}": "Abs Add Div Greater GreaterOrEqual Less LessOrEqual Mod Mul "
    "Sign Sub",
    f"{_FLOATS} {_INTEGERS} i1": "Equal Expand Tile",
    _INTEGERS: "BitwiseAnd BitwiseNot BitwiseOr BitwiseXor",
    _UNSIGNED: "BitShift",
}
"""By the elements of the main operand. Any other kind takes them all."""
_TAKEN = {kind: each.split() for each, kinds in _KERNELS.items() for kind in kinds.split()}

_WIDER: dict[str, Attribute] = {
    **dict.fromkeys(("i1", "i8", "i16", "ui8", "ui16"), i32),
    "ui32": i64,
    str(bf16): f32,
}


class NoKernel(Declined):
    """The op's decomposition may do without."""


def nodes(
    kind: str,
    operands: Sequence[Tensor | None],
    results: Sequence[tuple[Shape, Attribute | None]],
    **settings: Any,
) -> list[Tensor]:
    """None is an input that is left out, or the element type of the main operand."""
    given, first = [x for x in operands if x is not None], int(kind == "Where")
    main = given[first]
    wide = _computed_in(kind, main.element)
    given[first:] = [x.convert(wide) if x.element == main.element else x for x in given[first:]]
    for x in given:
        if x.rank is None or str(stored_element(x.element)) not in ELEMENTS:
            raise Declined(f"a file cannot hold a {x.value.type}")
    absent = [place for place, x in enumerate(operands) if x is None]
    optional: dict[str, Any] = {"settings": settings, "absent": absent}
    found = main.build.results_of(
        NodeOp,
        *given,
        type=[tensor_type(shape, element or wide) for shape, element in results],
        kind=kind,
        **{key: value for key, value in optional.items() if value},
    )
    return [y.convert(own or main.element) for y, (_, own) in zip(found, results, strict=True)]


def node(
    kind: str,
    *operands: Tensor | None,
    shape: Sequence[Dim | None] | TensorOp,
    element: Attribute | None = None,
    **settings: Any,
) -> Tensor:
    """`shape` is that of its one result, or an op whose result has it."""
    if isinstance(shape, TensorOp):
        return nodes(kind, operands, [(result_shape(shape), element)], **settings)[0]
    sizes = tuple(size if size is None else static_part([size])[0] for size in shape)
    return nodes(kind, operands, [(sizes, element)], **settings)[0].declare(shape)


def result_shape(op: TensorOp, index: int = 0) -> Shape:
    return shapes.merge(shape_of(op.results[index]), shape_of(op.infer()[index]))


def sizes(x: Tensor, values: Sequence[Dim]) -> Tensor:
    """A vector of sizes or axes, which ONNX holds in i64."""
    return x.of(x.build.ints(values, i64))


def _computed_in(kind: str, element: Attribute) -> Attribute:
    """Small integers wrap around on their way back, and bf16 is rounded once, as in TensorFlow."""
    if kind not in _TAKEN or str(stored_element(element)) in _TAKEN[kind]:
        return element
    if (wider := _WIDER.get(str(element))) is None or str(wider) not in _TAKEN[kind]:
        raise NoKernel(f"ONNX Runtime's {kind} takes no {element}")
    return wider
