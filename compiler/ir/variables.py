"""What an op says about the variables that it names, reads and writes."""

from collections.abc import Sequence
from typing import ClassVar

from xdsl.ir import Attribute, SSAValue

from conv_opt.ir.effects import is_resource
from conv_opt.ir.interfaces import Interface
from conv_opt.ir.tensors import Typed, element_of, type_of

ALIASING_OUTPUT = "tf.aliasing_output"
"""On an argument that was a variable: the index of the result with its final value."""
RESOURCE_NAME = "tf.resource_name"
"""On an argument or a result: the name of the variable that it stands for."""


class AccessInterface(Interface):
    """Its first operands are the handles of the variables that it works on."""

    HANDLES: ClassVar[int] = 1
    READS: ClassVar[bool] = True
    WRITES: ClassVar[bool] = False

    @property
    def handles(self) -> Sequence[SSAValue]:
        return self.operands[: self.HANDLES]


class LookupInterface(Interface):
    """Its result is the handle of a variable that outlives the function."""

    def variable_name(self) -> str:
        """Empty if it has none."""
        raise NotImplementedError


def held_type(typed: Typed) -> Attribute:
    """The type of the variable's value, for a handle that tells it. Any other type stays."""
    subtypes = list(getattr(element_of(typed), "subtypes", ())) if is_resource(typed) else []
    return subtypes[0] if len(subtypes) == 1 else type_of(typed)
