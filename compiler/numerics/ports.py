"""Pairs the inputs and outputs of two functions, of which one may have values for variables."""

from collections.abc import Sequence
from typing import NamedTuple

from xdsl.dialects.builtin import IntegerAttr
from xdsl.dialects.func import FuncOp

from conv_opt.analysis.variables import Key, Variables
from conv_opt.ir.signatures import attribute_dictionaries
from conv_opt.ir.variables import ALIASING_OUTPUT, RESOURCE_NAME
from conv_opt.lazy import Array


class Output(NamedTuple):
    is_variable: bool
    key: Key
    """A result's index, or the input whose final value this is."""


class Ports:
    """What the interpreter takes and gives for a function, named alike in both modules."""

    def __init__(self, function: FuncOp, own: Variables, others: Variables) -> None:
        signature = function.function_type
        self.inputs: list[Key] = [*range(len(signature.inputs)), *own.named_inputs]
        self.outputs = [Output(False, index) for index in range(len(signature.outputs))]
        if promoted := [key for key in others.usages if key not in own.usages]:
            self._follow_marks(function, set(promoted))
            if not own.usages and not self._is_marked:
                self._follow_order(others)
        self.written = [output for output in self.outputs if output.is_variable]
        self.written += (Output(True, key) for key in own.written)
        self.outputs += (Output(True, key) for key in own.in_use)

    @property
    def _is_marked(self) -> bool:
        named = any(isinstance(key, str) for key in self.inputs)
        return named or any(output.is_variable for output in self.outputs)

    def _follow_marks(self, function: FuncOp, promoted: set[Key]) -> None:
        for index, marks in enumerate(attribute_dictionaries(function, "arg_attrs")):
            if (name := getattr(marks.get(RESOURCE_NAME), "data", "")) in promoted:
                self.inputs[index] = name
            result, key = marks.get(ALIASING_OUTPUT), self.inputs[index]
            place = result.value.data if isinstance(result, IntegerAttr) else -1
            if key in promoted and 0 <= place < len(self.outputs):
                self.outputs[place] = Output(True, key)
        for index, marks in enumerate(attribute_dictionaries(function, "res_attrs")):
            if (name := getattr(marks.get(RESOURCE_NAME), "data", "")) in promoted:
                self.outputs[index] = Output(True, name)

    def _follow_order(self, others: Variables) -> None:
        """Without marks, the last arguments and results are those that promotion would add."""
        if 0 < len(named := others.named_inputs) <= len(self.inputs):
            self.inputs[-len(named) :] = named
        if 0 < len(written := others.written) <= len(self.outputs):
            self.outputs[-len(written) :] = [Output(True, key) for key in written]

    def fits(self, other: "Ports") -> bool:
        """Whether a run of this function tells the other's inputs and all that that changes."""
        arguments = ([key for key in p.inputs if isinstance(key, int)] for p in (self, other))
        results = ([out for out in p.outputs if not out.is_variable] for p in (self, other))
        finals = {output.key for output in self.outputs if output.is_variable}
        return (
            next(arguments) == next(arguments)
            and next(results) == next(results)
            and set(other.inputs) <= set(self.inputs)
            and {output.key for output in other.written} <= finals
            and finals <= {*self.inputs, *(out.key for out in other.outputs if out.is_variable)}
        )

    def inputs_for(self, other: "Ports", inputs: Sequence[Array]) -> list[Array]:
        given = dict(zip(self.inputs, inputs, strict=True))
        return [given[key] for key in other.inputs]

    def outputs_from(
        self, other: "Ports", outputs: Sequence[Array], inputs: Sequence[Array]
    ) -> list[Array]:
        """The other's outputs in our order. A variable that it does not give is as it was."""
        found = {Output(True, key): array for key, array in zip(self.inputs, inputs, strict=True)}
        found.update(zip(other.outputs, outputs, strict=True))
        return [found[output] for output in self.outputs]
