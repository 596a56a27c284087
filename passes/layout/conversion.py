"""--to-nchw and --to-nhwc

`spreading` finds the ops that have a choice, `costs` chooses, and `rewriting` carries that out.
An argument or result counts as an image if the layout reaches it from a layout-sensitive op. So
with `signature`, filters and their gradients stay as they are.
"""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from conv_opt.diagnostics import remark
from conv_opt.dialects import tf
from conv_opt.dialects.tf.planes import ResizeWholeImages
from conv_opt.ir.interfaces import ReshapeInterface
from conv_opt.ir.permuting import LayoutSensitiveInterface, TransposeInterface
from conv_opt.ir.symbols import callee_of, functions_of
from conv_opt.ir.tensors import rank_of
from conv_opt.ir.walking import ops_of
from conv_opt.options import option
from conv_opt.passes.general.shape_inference import infer_shapes
from conv_opt.passes.job import Job, remark_unreached
from conv_opt.passes.layout.costs import choose
from conv_opt.passes.layout.flatten import FoldFlattenedTranspose
from conv_opt.passes.layout.graph import Graph
from conv_opt.passes.layout.rewriting import rewrite
from conv_opt.passes.layout.spreading import find_choices
from conv_opt.passes.normalize.steps import NORMALIZE
from conv_opt.rewrite.pattern import apply_patterns
from conv_opt.rewrite.steps import Step

_MAX_ROUNDS = 3
"""A cut chooses between two orders of the axes. A network's own transposes can bring in a third,
and then another cut may find more to save."""


@dataclass(frozen=True)
class _Conversion(Job):
    CHANNELS_FIRST: ClassVar[bool]

    signature: bool = option(
        False, "Change the image arguments and results of public functions too"
    )

    def steps(self) -> list[Step]:
        return [*NORMALIZE, *layout_steps(self.CHANNELS_FIRST, self.signature)]


@dataclass(frozen=True)
class ToNCHW(_Conversion):
    """Switch convolutions, pooling and batch norm to NCHW, with the fewest transposes."""

    name = "to-nchw"
    CHANNELS_FIRST: ClassVar = True


@dataclass(frozen=True)
class ToNHWC(_Conversion):
    """Switch convolutions, pooling and batch norm to NHWC, with the fewest transposes."""

    name = "to-nhwc"
    CHANNELS_FIRST: ClassVar = False


def layout_steps(channels_first: bool, signature: bool = False) -> list[Step]:
    choose_layouts = partial(_choose_layouts, channels_first=channels_first, signature=signature)
    return [
        Step.per_module("infer-shapes", _infer_shapes),
        *([] if channels_first else [Step.per_module("resize-whole-images", _resize_images)]),
        Step.per_module("choose-layouts", choose_layouts),
        Step.per_module("fold-flattened-transposes", _fold_flattened_transposes),
        remark_unreached("not switched"),
    ]


def _infer_shapes(module: ModuleOp) -> None:
    if any(_hides_shape(op) for f in functions_of(module).values() for op in ops_of(f)):
        infer_shapes(module)


def _resize_images(module: ModuleOp) -> None:
    for function in functions_of(module).values():
        if any(isinstance(op, tf.PlanarOp) for op in ops_of(function)):
            apply_patterns(function, ResizeWholeImages())


def _choose_layouts(module: ModuleOp, channels_first: bool, signature: bool) -> None:
    for round in range(_MAX_ROUNDS):
        graph = Graph(module)
        find_choices(graph, channels_first, signature and round == 0)
        choose(graph)
        rewrite(graph)
        for op, reason in graph.optional.items():
            if reason and not op.has_format(channels_first):
                remark(op, f"not switched: {reason}")
        moved = any(choice.moves for choice in graph.choices.values())
        if not (moved and any(tensor.transposes for tensor in graph.tensors)):
            break


def _fold_flattened_transposes(module: ModuleOp) -> None:
    functions = functions_of(module)
    for function in functions.values():
        if any(map(_is_reshaped_transpose, ops_of(function))):
            apply_patterns(function, FoldFlattenedTranspose(functions))


TO_NHWC = Step.of_steps("to-nhwc", layout_steps(channels_first=False))


def _is_reshaped_transpose(op: Operation) -> bool:
    if not isinstance(op, TransposeInterface):
        return False
    return any(isinstance(use.operation, ReshapeInterface) for use in op.results[0].uses)


def _hides_shape(op: Operation) -> bool:
    """Whether shape inference may find an image, or its sizes. If not, types stay as written."""
    if isinstance(op, tf.BackpropInputOp) and op.hides_sizes:
        return True
    sensitive = isinstance(op, LayoutSensitiveInterface)
    if not op.results or rank_of(op.results[0]) is not None:
        return sensitive and rank_of(op.operands[0]) is None
    ranks = list(map(rank_of, op.operands))
    return sensitive or bool(callee_of(op)) or (4 in ranks and None not in ranks)
