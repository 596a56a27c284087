"""Where LiteRT's plan for its memory goes wrong, unless the file copies a tensor.

Its kernels run an element-wise op in place, and let a reshape share its operand's buffer.
"""

from xdsl.ir import Block, Operation, SSAValue

from conv_opt.dialects import tfl
from conv_opt.ir.tensors import element_name, stored_element

CONSTANTS = (tfl.PseudoConstOp, tfl.PseudoQConstOp, tfl.NoValueOp)

_VIEWS = (tfl.BitcastOp, tfl.ExpandDimsOp, tfl.ReshapeOp, tfl.SqueezeOp)
_IN_PLACE = (tfl.AddOp, tfl.DivOp, tfl.DynamicUpdateSliceOp, tfl.MulOp, tfl.SoftmaxOp, tfl.SubOp)
_COPIES = {"i1": "LOGICAL_OR"} | dict.fromkeys(("f32", "i8", "ui8", "i16", "i32", "i64"), "MAXIMUM")


def copying_builtin(value: SSAValue) -> str | None:
    """One that returns the value if given it twice, in a buffer of its own, and on every run."""
    return _COPIES.get(element_name(stored_element(value)))


def overwrites_live_tensor(op: Operation, operand: SSAValue) -> bool:
    """Whether LiteRT may put the op's result into a buffer that another op has yet to read.

    Of all the tensors that share a buffer, it counts the readers of only the first and the last.
    """
    if not isinstance(op, _IN_PLACE) or not operand.has_one_use():
        return False
    if stored_element(operand) != stored_element(op.results[0]):
        return False
    while isinstance(view := operand.owner, _VIEWS):
        operand = view.operands[0]
        if not operand.has_one_use():
            return isinstance(operand.owner, _VIEWS + _IN_PLACE)
    return False


def known_ahead(block: Block) -> set[SSAValue]:
    """The results that follow from constants and sizes alone.

    LiteRT may compute such a result once, while it allocates. It then cannot point the result at
    an IF op's output, and aborts the process or leaves that output unwritten.
    """
    known = set[SSAValue]()
    for op in block.ops:
        if isinstance(op, tfl.ShapeOp) or all(
            x in known or isinstance(x.owner, CONSTANTS) for x in op.operands
        ):
            known.update(() if isinstance(op, CONSTANTS) else op.results)
    return known
