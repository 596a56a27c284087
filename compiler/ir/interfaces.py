"""What an op of any dialect can say about its value.

As in `xdsl.interfaces`, an op implements an interface by deriving from it. `permuting`, `layers`
and `control_flow` have those about axes, layers and regions.
"""

from abc import ABCMeta
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from xdsl.ir import Operation

if TYPE_CHECKING:
    from conv_opt.analysis.sizes import PartialDims, SizeAnalysis


class _ByBases(ABCMeta):
    """Answers `isinstance` from the bases alone.

    Before it says no, ABCMeta asks every subclass, and each of them remembers the answer. With
    hundreds of ops that takes megabytes, and a tenth of a short run.
    """

    __instancecheck__ = type.__instancecheck__
    __subclasscheck__ = type.__subclasscheck__


class Interface(Operation, metaclass=_ByBases):
    """The base of every interface."""


class EvaluateInterface(Interface):
    """An op that the interpreters can run."""

    READS_BITS: ClassVar[bool] = False
    """Whether `evaluate` needs 16-bit floats as they are."""
    READS_QUANTIZED: ClassVar[bool] = False
    """Whether `evaluate` knows that the arrays of quantized types hold stored integers."""

    def evaluate(self, *args: Any, **kwargs: Any) -> Any:
        """Takes an array per operand, and returns an array or a sequence of them.

        16-bit floats arrive as float32, and results are converted to their declared element type
        afterwards. Operands must not be written to. Raises ValueError for bad operands.
        """
        raise ValueError("cannot be evaluated")


class RandomInterface(EvaluateInterface):
    """Its `evaluate` also takes `turn`: how often this run has drawn from the op's stream."""

    def stream(self, *args: Any, **kwargs: Any) -> Hashable:
        """Takes the operands. Ops with equal answers draw from one stream."""
        raise NotImplementedError


class AssertInterface(EvaluateInterface):
    """It only reports its constant strings, for which `evaluate` gets None."""


class QuantizeInterface(Interface):
    """It rounds its first operand to integer steps, none of which stands for NaN."""


class SizeInterface(Interface):
    """An op that tells more about sizes than its types do. See `analysis.sizes`."""

    RESULTS_SHARE_DIMS: ClassVar[bool] = False
    """Whether what `infer_dims` says holds for every result."""

    def infer_ints(self, index: int, sizes: "SizeAnalysis") -> "PartialDims | None":
        """The elements of a result that is a small integer tensor, in row-major order."""
        return None

    def infer_dims(self, sizes: "SizeAnalysis") -> "PartialDims | None":
        """The sizes of the first result, where they follow from those of the operands."""
        return None


class RearrangeInterface(Interface):
    """Each element of its results is a copy of an element of its main operand."""


class ReshapeInterface(SizeInterface, RearrangeInterface):
    """Its result has the elements of its first operand, in their order."""

    TAKES_ANY_SHAPE: ClassVar[bool] = False
    """Whether the result is the same for any shape of that operand."""

    def infer_ints(self, index: int, sizes: "SizeAnalysis") -> "PartialDims | None":
        return sizes.ints(self.operands[0])


class BroadcastInterface(RearrangeInterface):
    """It repeats its first operand, in a dialect whose element-wise ops don't."""

    def broadcast_axes(self) -> Sequence[int]:
        """The axis of the result that each axis of the operand becomes."""
        raise NotImplementedError


class CopyInterface(SizeInterface, RearrangeInterface):
    """Each result is the operand with the same index."""

    STOPS_GRADIENT: ClassVar[bool] = False

    def infer_ints(self, index: int, sizes: "SizeAnalysis") -> "PartialDims | None":
        return sizes.ints(self.operands[index]) if index < len(self.operands) else None


class CallInterface(Interface):
    """An op that runs a function of the module on its operands."""

    def callee_name(self) -> str:
        raise NotImplementedError
