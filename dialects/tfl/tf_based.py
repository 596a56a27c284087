"""Most builtin ops mean what a tf op means, and leave their shapes and values to that op."""

from collections.abc import Generator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar

from xdsl.dialects.builtin import NoneType
from xdsl.ir import Attribute, SSAValue

from conv_opt.analysis.sizes import PartialDims, SizeAnalysis
from conv_opt.dialects.tfl.base import BuiltinOp, TFLOp
from conv_opt.ir.op import Checks, TensorOp, declared_properties
from conv_opt.ir.tensors import is_quantized, shape_of, with_shape
from conv_opt.lazy import Array


class TFBasedOp(BuiltinOp):
    TF_OP: ClassVar[type[TensorOp]]
    RENAMED: ClassVar[Mapping[str, str]] = {}
    """The tf op's name for each property that it calls otherwise."""
    CHECKS: ClassVar = Checks.RESULTS

    def tf_operands(self) -> Sequence[SSAValue]:
        return self.operands

    def tf_settings(self) -> dict[str, Any]:
        names = {key: self.RENAMED.get(key, key) for key in declared_properties(type(self))}
        known = declared_properties(self.TF_OP)
        return {name: getattr(self, key) for key, name in names.items() if name in known}

    @contextmanager
    def as_tf(self) -> Generator[TensorOp]:
        """That op on the same operands, outside any block, for as long as the `with` lasts."""
        is_new = any(isinstance(type, NoneType) for type in self.result_types)
        types = None if is_new else self.result_types
        tf_op = self.TF_OP(*self.tf_operands(), type=types, **self.tf_settings())
        try:
            yield tf_op
        finally:
            tf_op.drop_all_references()

    def infer(self) -> Sequence[Attribute]:
        with self.as_tf() as tf_op:
            pairs = zip(tf_op.infer(), self.result_types, strict=True)
        return [with_shape(own, shape_of(new)) if is_quantized(own) else new for new, own in pairs]

    def infer_ints(self, index: int, sizes: SizeAnalysis) -> PartialDims | None:
        if getattr(self, "fused_activation_function", "NONE") != "NONE":
            return None
        with self.as_tf() as tf_op:
            return tf_op.infer_ints(index, sizes)

    def check_foldable(self, *operands: Array) -> None:
        with self.as_tf() as tf_op:
            tf_op.check_foldable(*operands)

    def compute(self, *operands: Array) -> Any:
        with self.as_tf() as tf_op:
            return tf_op.evaluate(*operands)


class SingleTFBasedOp(TFBasedOp, TFLOp):
    """With one result."""
