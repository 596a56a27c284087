"""Replaces quantized types by calls of functions on their stored integers."""

from collections.abc import Callable, Sequence

from xdsl.dialects.builtin import ModuleOp, StringAttr, f32, i8, i32
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation, SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.builder import FormulaBuilder
from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.dialects.quant import UniformType, full_range
from conv_opt.dialects.quant.casts import uniform_type
from conv_opt.dialects.quantization import DequantizeCastOp, QuantizeCastOp, StorageCastOp
from conv_opt.ir import shapes
from conv_opt.ir.constants import constant_of
from conv_opt.ir.dense import Elements
from conv_opt.ir.symbols import NameSupply, functions_of
from conv_opt.ir.tensors import element_of, rank_of, shape_of, tensor_type, with_element
from conv_opt.ir.walking import ops_of
from conv_opt.lazy import Array, np
from conv_opt.passes.tensorflow.lifting.spots import OpSet
from conv_opt.passes.tensorflow.quantization import functions, ranges, uniform_functions
from conv_opt.passes.tensorflow.quantization.functions import Variant
from conv_opt.passes.tensorflow.quantization.fusing import storage_cast
from conv_opt.passes.tensorflow.quantization.layers import Layer
from conv_opt.passes.tensorflow.quantization.spec import Method
from conv_opt.passes.tensorflow.quantization.uniform_functions import QINT8, QINT32, UniformFunction
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import attempt, erase, erase_dead_ops, replace, replace_uses, retype
from conv_opt.text import tensor_proto

Parameters = tuple[Array, Array]
"""Scales and zero points."""


class CallWriter:
    def __init__(self, module: ModuleOp, method: Method, opset: OpSet) -> None:
        self._module, self._names = module, NameSupply(module)
        self._functions = functions_of(module)
        self._method: Method = method
        self._is_uniform, self._is_xla = opset == "UNIFORM_QUANTIZED", opset == "XLA"
        self._converters: dict[Callable[[], FuncOp], str] = {}

    def rewrite(self, function: FuncOp, layers: dict[Operation, Layer]) -> None:
        for op in ops_of(function):
            if isinstance(op, QuantizeCastOp) and constant_of(op.arg):
                with attempt(op):
                    self._store_constant(op, Builder(op, dialect="tf"))
        for call, layer in reversed(layers.items()):
            self._call_layer(call, layer)
        erase_dead_ops(function)
        for op in ops_of(function):
            with attempt(op):
                self._rewrite_cast(op, Builder(op, dialect="tf"))
        erase_dead_ops(function)

    # Layers

    def _call_layer(self, call: Operation, layer: Layer) -> None:
        """call(x, w) : quantized  =>  scast(call(scast(x), scast(w), scales and zero points))"""
        build, result = Builder(call), call.results[0]
        operands = [self._stored(build, value) for value in call.operands]
        if self._is_uniform and layer.is_depthwise:
            operands[1] = self._as_grouped(build, operands[1], call.operands[1])
        for index, value in enumerate((*call.operands, result)):
            if type := uniform_type(value):
                operands += _constants(build, self._parameters_for(call, layer, index, type))
        casts = [
            use.operation for use in result.uses if isinstance(use.operation, DequantizeCastOp)
        ]
        if self._is_xla and casts:
            # What is dequantized at once need not be rounded first.
            variant = Variant(layer, self._method, float_output=True)
            floats = self._call(build, variant, call, operands, with_element(result, f32))
            for cast in casts:
                replace(cast, [build.as_type(floats, cast.results[0].type)])
        if result.first_use:
            type = uniform_type(result)
            stored = with_element(result, self._storage(type)) if type else result.type
            value = self._call(build, Variant(layer, self._method), call, operands, stored)
            replace_uses(result, build(StorageCastOp, value, type=result.type) if type else value)
        erase(call)

    def _parameters_for(
        self, call: Operation, layer: Layer, index: int, type: UniformType
    ) -> Parameters:
        """Of an operand, or of the result."""
        scales, zero_points = _parameters(type)
        weights = uniform_type(call.operands[1])
        if not weights or index not in (1, 2) or index >= len(call.operands):
            return scales, zero_points
        shape = shape_of(call.operands[1]) or ()
        channels = shapes.count(shape[-2 if layer.is_depthwise else -1 :]) or 0
        if self._is_uniform:  # Its ops don't broadcast these.
            sizes = (channels,) if len(weights.scales) > 1 else ()
            return np.resize(scales, sizes), np.resize(zero_points, sizes)
        if index == 2 or scales.size == 1:
            return scales, zero_points
        # The scales meet the sums. The zero points meet the weights, whose last axis is shorter.
        meets_weights = self._method != "weight_only" and zero_points.shape != shape[-1:]
        zero_points = zero_points[:1] if meets_weights else zero_points
        return ranges.channel_scales(type, channels), zero_points

    def _as_grouped(self, build: Builder, stored: SSAValue, weights: SSAValue) -> SSAValue:
        """[H, W, C, M]  =>  [H, W, 1, C * M]"""
        height, width, channels, multiplier = (size or 0 for size in shape_of(weights) or ())
        shape = (height, width, 1, channels * multiplier)
        constant = stored.owner
        if isinstance(constant, tf.ConstOp) and (elements := tensor_proto.decode(constant.value)):
            return self._constant(build, elements.reshaped(shape), QINT8)
        return build.reshape(stored, shape)

    def _call(
        self,
        build: Builder,
        variant: Variant,
        call: Operation,
        operands: Sequence[SSAValue],
        type: Attribute,
    ) -> SSAValue:
        """Of a new function, which has the layer's strides and the operands' types."""
        if self._is_uniform:
            groups = uniform_functions.group_count(variant.layer, *call.operands[:2])
            weights = uniform_type(call.operands[1])
            per_channel = weights is not None and len(weights.scales) > 1
            function = UniformFunction(variant, groups, per_channel).define()
        else:
            function = functions.layer_function(variant)
        for argument, operand in zip(function.args, operands, strict=True):
            retype(argument, operand.type)
        function.update_function_type()
        name = self._add(function, self._names.numbered(variant.name, first=0))
        value = build.insert(build.factory.call(name, operands, [type])).results[0]
        value.op.attributes = {k: a for k, a in call.attributes.items() if a != StringAttr("")}
        return value

    def _add(self, function: FuncOp, name: str) -> str:
        function.sym_name = StringAttr(name)
        self._module.body.block.add_op(function)
        return name

    # Casts

    def _rewrite_cast(self, op: Operation, build: Builder) -> None:
        library = uniform_functions if self._is_uniform else functions
        if isinstance(op, QuantizeCastOp):
            type = self._convertible(op.result, op.arg)
            stored = with_element(op.result, self._storage(type))
            x = _clamped(FormulaBuilder.beside(build).tensor(op.arg), type).value
            value = self._convert(build, library.quantize_function, x, type, stored)
            replace(op, [build(StorageCastOp, value, type=op.result.type)])
        elif isinstance(op, DequantizeCastOp):
            type, x = self._convertible(op.arg, op.result), self._stored(build, op.arg)
            replace(
                op, [self._convert(build, library.dequantize_function, x, type, op.result.type)]
            )
        elif isinstance(op, StorageCastOp):
            inner = op.arg.owner
            if isinstance(inner, StorageCastOp) and element_of(inner.arg) == element_of(op.result):
                replace(op, [build.as_type(inner.arg, op.result.type)])

    def _convertible(self, quantized: SSAValue, real: SSAValue) -> UniformType:
        type = uniform_type(quantized)
        if type is None or type.storage_type != i8 or element_of(real) != f32:
            raise Declined("not replaced: it does not convert between i8 and f32")
        is_last = not self._is_uniform and type.axis == (rank_of(quantized) or 0) - 1
        if type.names_axes() and not is_last:
            raise Declined("not replaced: the library cannot take its scales")
        return type

    def _convert(
        self,
        build: Builder,
        define: Callable[[], FuncOp],
        x: SSAValue,
        levels: UniformType,
        type: Attribute,
    ) -> SSAValue:
        if define not in self._converters:
            self._converters[define] = self._converter(define())
        operands = [x, *_constants(build, _parameters(levels))]
        call = build.factory.call(self._converters[define], operands, [type])
        return build.insert(call).results[0]

    def _converter(self, function: FuncOp) -> str:
        """The module's own, unless it lacks one or has that of another op set."""
        name = function.sym_name.data
        if (present := self._functions.get(name)) is None:
            return self._add(function, name)
        if present.function_type == function.function_type:
            return name
        return self._add(function, self._names.numbered(name, first=0))

    # Stored integers

    def _storage(self, type: UniformType) -> Attribute:
        qints: dict[Attribute, Attribute] = {i8: QINT8, i32: QINT32} if self._is_uniform else {}
        return qints.get(type.storage_type, type.storage_type)

    def _stored(self, build: Builder, value: SSAValue) -> SSAValue:
        type = uniform_type(value)
        return storage_cast(build, value, self._storage(type)) if type else value

    def _store_constant(self, op: QuantizeCastOp, build: Builder) -> None:
        """qcast(Const)  =>  scast(Const)"""
        type, floats = uniform_type(op.result), constant_of(op.arg)
        if type and floats and floats.scalar.kind == "float" and type.storage_type in (i8, i32):
            stored = self._constant(build, ranges.stored(floats, type), self._storage(type))
            replace(op, [build(StorageCastOp, stored, type=op.result.type)])

    def _constant(self, build: Builder, stored: Elements, element: Attribute) -> SSAValue:
        if not self._is_uniform:
            return build.constant(stored)
        value = tensor_proto.encode(stored, element)
        return build(tf.ConstOp, value=value, type=tensor_type(stored.shape, element))


def _parameters(type: UniformType) -> Parameters:
    shape = (-1,) if type.names_axes() else ()
    return np.reshape(type.scales, shape), np.reshape(type.zero_points, shape)


def _constants(build: Builder, parameters: Parameters) -> list[SSAValue]:
    return list(map(build.array, parameters, functions.PARAMETERS))


def _clamped(x: Tensor, type: UniformType) -> Tensor:
    """The library saturates at the ends of int8, which a narrow range does not reach."""
    if type.storage_range == full_range(i8):
        return x
    scales, zero_points = _parameters(type)
    low, high = (
        Tensor(x.build, x.build.array(np.asarray((end - zero_points) * scales), f32))
        for end in type.storage_range
    )
    return x.maximum(low).minimum(high)
