"""A loaded model, whatever its format, and the shapes of its inputs."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from conv_opt.ir.shapes import Shape
from conv_opt.tools.formats.options import GivenShape, with_given_shapes

Results = list[tuple[str, Any]]


class Input(NamedTuple):
    name: str
    shape: Shape
    dtype: Any

    @staticmethod
    def of(name: str, spec: Any) -> "Input":
        """From a tensor of TensorFlow's, or its spec."""
        return Input(name, None if spec.shape.rank is None else tuple(spec.shape), spec.dtype)


@dataclass(frozen=True)
class Model:
    inputs: Sequence[Input]
    call: Callable[[Sequence[Any]], Results]
    """From a tensor per input to the name and tensor of each result. TensorFlow traces it."""
    is_cut: bool = False
    """Whether the inputs and the side effects that the results don't need are to go."""
    layers: Sequence[str] = ()
    """Those to look up in the traced graph, whose results then replace those of `call`."""

    def with_shapes(self, given: Sequence[GivenShape]) -> "Model":
        found = with_given_shapes({input.name: input.shape for input in self.inputs}, given)
        pairs = zip(self.inputs, found, strict=True)
        return replace(self, inputs=[input._replace(shape=shape) for input, shape in pairs])


def by_name(names: Sequence[str]) -> list[str]:
    """Sorted with numbers as numbers: output_2 comes before output_10."""

    def key(name: str) -> list[str | int]:
        return [int(p) if i % 2 else p for i, p in enumerate(re.split("([0-9]+)", name))]

    return sorted(names, key=key)
