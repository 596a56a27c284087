"""TensorFlow's `quantization` dialect: the casts that mark where a model is to be quantised."""

import re
from collections.abc import Sequence
from typing import ClassVar

from xdsl.ir import Attribute, Dialect, SSAValue
from xdsl.irdl import operand_def, result_def

from conv_opt.diagnostics import Declined
from conv_opt.dialects.quant import UniformType
from conv_opt.interfaces import TensorOp, define_op, ops_in
from conv_opt.scalars import F64
from conv_opt.shapes import Shape
from conv_opt.tensors import element_of, shape_of
from conv_opt.text.literals import spell_float


class QuantizationCastOp(TensorOp):
    """The result's type says what to cast to, so `make` needs `type`."""

    FOLDS: ClassVar = False

    arg = operand_def()
    res = result_def()

    def infer_shape(self) -> Shape:
        return shape_of(self.arg)

    def infer_element(self) -> Attribute:
        return element_of(self.result)


@define_op
class QuantizeCastOp(QuantizationCastOp):
    name = "quantization.qcast"


@define_op
class DequantizeCastOp(QuantizationCastOp):
    name = "quantization.dcast"


def quantizer_of(value: SSAValue) -> QuantizeCastOp | None:
    """The qcast, if `value` is dcast(qcast(x))."""
    if isinstance(last := value.owner, DequantizeCastOp):
        return first if isinstance(first := last.arg.owner, QuantizeCastOp) else None
    return None


_SYMMETRIC = re.compile(
    r"(?P<types>i\d+(?:<(?P<low>-?\d+):(?P<high>-?\d+)>)?:\w+)(?::(?P<axis>\d+))?, "
    r"\{?(?P<steps>[\d.,eE+-]+)\}?"
)


def rescaled(element: Attribute, factors: Sequence[float], axis: int | None) -> Attribute:
    """The quantised type that rounds `x * factors` as `element` rounds `x`.

    `factors` is one number, or one for each index along `axis`. Raises Declined if there is none.
    """
    parts = _SYMMETRIC.fullmatch(element.data) if isinstance(element, UniformType) else None
    if parts is None:
        raise Declined("not folded: the layer's weights are not quantised symmetrically")
    mirrors = parts["low"] is not None and int(parts["low"]) == -int(parts["high"])
    if 0 in factors or (min(factors) < 0 and not mirrors):
        raise Declined("not folded: the weights' quantised range cannot take this scale")
    steps, place = [float(step) for step in parts["steps"].split(",")], parts["axis"]
    if len(factors) > 1:
        if axis is None or place not in (None, str(axis)) or len(steps) not in (1, len(factors)):
            raise Declined("not folded: the layer's weights are quantised along another axis")
        place = str(axis)
    count = max(len(steps), len(factors))
    products = (steps[i % len(steps)] * abs(factors[i % len(factors)]) for i in range(count))
    text = ",".join(spell_float(F64.pack(product), F64) for product in products)
    return UniformType(parts["types"] + (f", {text}" if place is None else f":{place}, {{{text}}}"))


QUANTIZATION = Dialect("quantization", ops_in(globals()))
