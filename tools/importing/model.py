"""A loaded model, whatever its format, and the shapes of its inputs."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from conv_opt.ir import shapes
from conv_opt.ir.shapes import Shape, Sizes, spell
from conv_opt.tools.importing.frameworks import Refusal

Results = list[tuple[str, Any]]

_DYNAMIC = ("?", "-1", "none")


class GivenShape(NamedTuple):
    """One --input-shape."""

    name: str | None
    sizes: Sizes

    @staticmethod
    def parse(text: str) -> "GivenShape":
        """`1,224,224,3` or `1x224x224x3`, after `NAME=` or not. Raises ValueError."""
        name, _, sizes = text.rpartition("=")
        words = [word.strip().lower() for word in re.split("[,x]", sizes.strip("()[] "))]
        if not all(word in _DYNAMIC or re.fullmatch("0*[1-9][0-9]{0,17}", word) for word in words):
            raise ValueError(text)
        return GivenShape(name or None, tuple(None if w in _DYNAMIC else int(w) for w in words))


class Input(NamedTuple):
    name: str
    shape: Shape
    dtype: Any

    @staticmethod
    def of(name: str, spec: Any) -> "Input":
        """From a tensor of TensorFlow's, or its spec."""
        return Input(name, None if spec.shape.rank is None else tuple(spec.shape), spec.dtype)

    def refined(self, sizes: Sizes) -> "Input":
        if not shapes.compatible(self.shape, sizes):
            no_batch = shapes.compatible(self.shape, (None, *sizes))
            raise Refusal(
                f"--input-shape {spell(sizes)} does not fit input '{self.name}', which has shape "
                + spell(self.shape)
                + ("; give the batch size too" if no_batch else "")
            )
        return self._replace(shape=shapes.merge(self.shape, sizes))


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
        """Shapes without a name go to the inputs that no other shape names, in order."""
        names = [input.name for input in self.inputs]
        known = f"its inputs are {listed(names)}"
        chosen: dict[str, Sizes] = {}
        for name, sizes in sorted(given, key=lambda shape: shape.name is None):
            if name is None:
                name = next((free for free in names if free not in chosen), None)
            if name is None:
                raise Refusal(f"--input-shape is given {len(given)} times, but {known}")
            if name not in names:
                raise Refusal(f"it has no input '{name}': {known}")
            if name in chosen:
                raise Refusal(f"--input-shape is given twice for '{name}'")
            chosen[name] = sizes
        inputs = [i.refined(chosen[i.name]) if i.name in chosen else i for i in self.inputs]
        return replace(self, inputs=inputs)


def listed(names: Sequence[str]) -> str:
    return ", ".join(f"'{name}'" for name in names) or "none"


def by_name(names: Sequence[str]) -> list[str]:
    """Sorted with numbers as numbers: output_2 comes before output_10."""

    def key(name: str) -> list[str | int]:
        return [int(p) if i % 2 else p for i, p in enumerate(re.split("([0-9]+)", name))]

    return sorted(names, key=key)
