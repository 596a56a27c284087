"""The op behind a definition. Its verifier, types and value all come from running the body."""

from collections.abc import Generator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, cast

from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.irdl import AnyAttr, OptPropertyDef, var_operand_def, var_result_def

from conv_opt.context import DEFINED_OPS
from conv_opt.dialects import tf
from conv_opt.dialects.composite.body import Ops, tensors_in
from conv_opt.dialects.composite.expansion import Definition
from conv_opt.dialects.formulas.tensor import Tensor
from conv_opt.ir import shapes
from conv_opt.ir.constraints import TENSOR
from conv_opt.ir.dense import Elements
from conv_opt.ir.op import Checks, TensorOp, define_op
from conv_opt.ir.shapes import require
from conv_opt.ir.tensors import dtype_of, is_tensor, shape_of
from conv_opt.lazy import Array
from conv_opt.numerics.evaluation import evaluate_op
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import erase_unused, unobserved


class CompositeOp(tf.PureTFOp):
    CHECKS: ClassVar = Checks.RESULTS
    DEFINITION: ClassVar[Definition]

    inputs = var_operand_def(TENSOR)
    outputs = var_result_def(TENSOR)

    def expand(self, build: Builder) -> list[SSAValue]:
        """Builds the body on this op's operands, and returns a value per result."""
        ops = Ops(build, {name: each.call for name, each in definitions().items()})
        operands: list[Any] = tensors_in(ops, self.operands)
        specs = self.DEFINITION.signature.inputs
        for start, spec in enumerate(specs):
            if spec.length and (end := start + len(operands) - len(specs) + 1) >= start:
                operands[start:end] = [operands[start:end]]
        outputs = self.DEFINITION.expand(ops, operands, self._settings())
        lists = (cast(list[Tensor], o if isinstance(o, list) else [o]) for o in outputs)
        return [tensor.value for tensors in lists for tensor in tensors]

    def _settings(self) -> dict[str, Any]:
        """A misspelt attribute must not pass for a note, such as `device` or `_class`."""
        specs = self.DEFINITION.signature.attrs
        given = {
            name: attribute
            for name, attribute in (self.attributes | self.properties).items()
            if name in specs or not (name == "device" or name.startswith("_") or "." in name)
        }
        self.DEFINITION.check_names(given)
        return {name: specs[name].decode(attribute) for name, attribute in given.items()}

    @contextmanager
    def _expanded(self) -> Generator[tuple[list[Operation], list[SSAValue]]]:
        """The body's ops and its results, outside the module and only for the moment."""
        build = Builder(Block(), self.location)
        try:
            with unobserved():
                results = self.expand(build)
            yield build.inserted, results
        finally:
            with unobserved():
                erase_unused(build.inserted)

    def check(self) -> None:
        require(not self.regions and not self.successors, "takes no regions or successors")
        require(all(map(is_tensor, (*self.operands, *self.results))), "works on tensors only")

    def infer(self) -> Sequence[Attribute]:
        with self._expanded() as (_, results):
            return [result.type for result in results]

    def work(self) -> int:
        with self._expanded() as (ops, _):
            sizes = (shapes.count(shape_of(result)) or 0 for op in ops for result in op.results)
            return sum(sizes) + sum(cast(TensorOp, op).work() for op in ops)

    def evaluate(self, *arrays: Array) -> list[Array]:
        # Each op of the body rounds to 16 bits where it would after decomposing.
        values = {
            value: array.astype(dtype_of(value), copy=False)
            for value, array in zip(self.operands, arrays, strict=True)
        }
        with self._expanded() as (ops, results):
            for op in ops:
                operands = [values[value] for value in op.operands]
                values.update(zip(op.results, evaluate_op(op, operands), strict=True))
            return [values[result] for result in results]

    def known_results(self) -> Sequence[Elements | None]:
        return super().known_results() if self.operands else ()  # Or it is a constant already.


def op_class(name: str, definition: Definition) -> type[CompositeOp]:
    members: dict[str, Any] = {"name": f"tf.{name}", "DEFINITION": definition}
    members["__annotations__"] = {"DEFINITION": ClassVar[Definition]}
    cls = define_op(cast(type[CompositeOp], type(f"{name}Op", (CompositeOp,), members)))
    # Parsers need the properties' names. The signature checks them, with better messages.
    declared = cls.get_irdl_definition().properties
    declared.update((key, OptPropertyDef(AnyAttr())) for key in definition.signature.attrs)
    cls.verify_ = TensorOp.verify_
    return cls


def definitions() -> dict[str, Definition]:
    """By the op's name without `tf.`."""
    classes = (cls for cls in DEFINED_OPS.values() if issubclass(cls, CompositeOp))
    return {cls.name.removeprefix("tf."): cls.DEFINITION for cls in classes}
