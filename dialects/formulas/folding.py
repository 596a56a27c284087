"""A builder that folds as it goes."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from xdsl.ir import Block, Operation, SSAValue

from conv_opt.analysis.sizes import MAX_INTS, SizeAnalysis
from conv_opt.diagnostics import Declined
from conv_opt.dialects import tf
from conv_opt.dialects.formulas.builder import FormulaBuilder
from conv_opt.dialects.formulas.sizes import Dim
from conv_opt.ir.dense import DenseAttr, Elements
from conv_opt.ir.op import PureOp, TensorOp
from conv_opt.rewrite.editing import erase


class FoldingBuilder(FormulaBuilder):
    """So that each rule sees as constants the weights, sizes and axes that are computed."""

    def __init__(self, place: Operation | Block, sizes: SizeAnalysis | None = None) -> None:
        super().__init__(place, sizes)
        self.repeated: set[SSAValue] = set()
        """What a later op may read in place of its broadcast, even if that has been folded."""

    def broadcast(self, x: SSAValue, dims: Sequence[Dim], axes: Sequence[int]) -> SSAValue:
        self.repeated.add(x)
        return super().broadcast(x, dims, axes)

    def __call__(
        self, op_class: Callable[..., Operation], *operands: SSAValue, **settings: Any
    ) -> SSAValue:
        return self._folded(self.insert(op_class(*operands, **settings)))[0]

    def emit(
        self, op_class: type[TensorOp], *operands: SSAValue, **settings: Any
    ) -> Sequence[SSAValue]:
        return self._folded(self.insert(op_class(*operands, **settings)))

    def constant(self, elements: Elements) -> SSAValue:
        """Weights are not shared, so that their memory is free once they have been rearranged."""
        if elements.stored_count <= MAX_INTS:
            return super().constant(elements)
        return self.insert(tf.ConstOp(value=DenseAttr(elements))).result

    def _folded(self, op: Operation) -> Sequence[SSAValue]:
        with suppress(Declined):
            known = op.known_results() if isinstance(op, PureOp) else ()
            if known and all(known):
                erase(op)
                return [self.constant(elements) for elements in known if elements]
        return op.results
