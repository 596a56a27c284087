"""-tf-stablehlo-nchw-convolution-to-nhwc and -stablehlo-process-nchw-tensor"""

from dataclasses import dataclass
from typing import cast

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from conv_opt.diagnostics import Declined
from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.ir.constants import constant_attr
from conv_opt.ir.layout import NCHW, NHWC, Permutation, inverse
from conv_opt.ir.permuting import Move, PermuteInterface, permutation_of
from conv_opt.ir.walking import ops_of
from conv_opt.passes.base import FunctionPass
from conv_opt.passes.general.folding import fold, hoist_constants
from conv_opt.passes.layout import editing
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import restore, set_operand
from conv_opt.rewrite.pattern import Pattern, apply_patterns

_TO_NCHW, _TO_NHWC = NHWC.permutation_to(NCHW), NCHW.permutation_to(NHWC)


@dataclass(frozen=True)
class NchwConvolutionToNhwc(FunctionPass):
    """Rewrite StableHLO convolutions from NCHW and OIHW to NHWC and HWIO, between transposes."""

    name = "tf-stablehlo-nchw-convolution-to-nhwc"

    def apply_to_function(self, function: FuncOp) -> None:
        apply_patterns(function, SwitchConvolution())
        hoist_constants(function)


@dataclass(frozen=True)
class ProcessNchwTensor(FunctionPass):
    """Switch StableHLO convolutions to NHWC, with the bias, maximum and max pool that follow."""

    name = "stablehlo-process-nchw-tensor"

    def apply_to_function(self, function: FuncOp) -> None:
        NchwConvolutionToNhwc().apply_to_function(function)
        apply_patterns(function, DeferTranspose())
        for op in ops_of(function):
            if isinstance(op, hlo.TransposeOp):
                fold(op)
        hoist_constants(function)


class SwitchConvolution(Pattern):
    """convolution(x, w)    =>    transpose(convolution(transpose(x), transpose(w)))"""

    ROOT = hlo.ConvolutionOp

    def rewrite(self, op: hlo.ConvolutionOp, build: Builder) -> None:
        if op.has_format(channels_first=False):
            return
        if any(layout != NCHW for layout in op.dimension_numbers):
            raise Declined("is not 2-D with NCHW images and an OIHW filter")
        moves = op.switched(channels_first=False), cast(Move, op.filter_move(channels_first=False))
        for move in moves:
            editing.check_types(op, move)
        for move in moves:
            _make(move, op, build)


class DeferTranspose(Pattern):
    """add(transpose(x), c)    =>    transpose(add(x, transpose(c)))

    As in TensorFlow, only a transpose into NCHW moves, and only from the first operand.
    """

    ROOT = (hlo.AddOp, hlo.MaximumOp, hlo.ReduceWindowOp)

    def rewrite(self, op: PermuteInterface, build: Builder) -> None:
        transpose = op.operands[0].owner
        if permutation_of(transpose) != _TO_NCHW or not _is_crossed(op):
            return
        move = op.permuted(_TO_NHWC)
        editing.check_types(op, move)
        others = {index: view for index, view in move.operands.items() if index}
        _make(move._replace(operands=others), op, build)
        source = cast(Operation, transpose).operands[0]
        set_operand(op, 0, build.as_type(source, editing.viewed_type(op.operands[0], _TO_NHWC)))


def _is_crossed(op: Operation) -> bool:
    if isinstance(op, hlo.ReduceWindowOp):
        return len(op.results) == 1 and isinstance(op.body.block.first_op, hlo.MaximumOp)
    return isinstance(op, hlo.MaximumOp) or _is_bias(op.operands[1])


def _is_bias(value: SSAValue) -> bool:
    if isinstance(value.owner, hlo.BroadcastInDimOp):
        value = value.owner.operands[0]
    return constant_attr(value) is not None


def _make(move: Move, op: Operation, build: Builder) -> None:
    """Makes the move between transposes, so that nothing else has to change."""
    for index, view in move.operands.items():
        set_operand(op, index, build.transpose(op.operands[index], cast(Permutation, view)))
    editing.edit(op, move, build)
    for index, p in move.results.items():
        _transpose_back(Builder.after(op), op.results[index], p)


def _transpose_back(build: Builder, result: SSAValue, p: Permutation) -> None:
    restore(
        result,
        editing.viewed_type(result, p),
        lambda new, type: build(hlo.TransposeOp, new, permutation=inverse(p), type=type),
    )
