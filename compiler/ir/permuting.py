"""How an op's axes behave: what the same op is on transposed tensors.

Layout switching is built on these interfaces alone, and so works on any dialect that has them.
"""

from collections.abc import Callable, Iterable, Mapping
from itertools import zip_longest
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from xdsl.ir import Operation, SSAValue

from conv_opt.analysis.sizes import PartialDims, SizeAnalysis
from conv_opt.diagnostics import Declined
from conv_opt.ir import axes
from conv_opt.ir.axes import View
from conv_opt.ir.interfaces import Interface, SizeInterface
from conv_opt.ir.layout import Layout, Permutation, permute
from conv_opt.ir.operands import operands_of
from conv_opt.ir.shapes import normal_axis, require
from conv_opt.ir.tensors import rank_of, ranked_shape

if TYPE_CHECKING:
    from conv_opt.rewrite.builder import Builder


class Move(NamedTuple):
    """What changes in an op when its tensors are permuted. Operands and results go by index."""

    operands: Mapping[int, View]
    results: Mapping[int, Permutation]
    properties: Mapping[str, object] = {}
    """Attributes of the op's class, with their new values."""
    constants: Mapping[int, tuple[int, ...]] = {}
    """New contents of operands that hold axes or amounts."""
    per_axis: Mapping[int, Permutation] = {}
    """Operands with one row per axis, such as sizes. They need not be constant."""
    finish: "Callable[[Builder], None] | None" = None
    """Makes any further change, once the op has its new tensors."""
    obstacle: str = ""
    """Why the move cannot be made, for an op whose result has its operand's axes all the same."""
    expansion: "Callable[[Builder], SSAValue] | None" = None
    """Overcomes the obstacle: builds the moved op out of several others."""


class PermuteInterface(Interface):
    """An op that layout can flow through."""

    def permuted(self, p: Permutation) -> Move:
        """The equivalent op, given the permutation of its widest tensors. Changes nothing.

        Raises Declined or ShapeError if there is none, with a reason that follows "which ...".
        """
        raise NotImplementedError

    def permuted_from_operand(self, p: Permutation) -> Move:
        """Like `permuted`, given the permutation of an operand, which may have other axes."""
        return self.permuted(p)


class ElementwiseInterface(SizeInterface, PermuteInterface):
    """Each result element depends only on the operands' elements there, after broadcasting."""

    def permuted(self, p: Permutation) -> Move:
        require_ranks(p, *self.results)
        views: dict[int, View] = {}
        widest = False
        for index, operand in enumerate(operands_of(self)):
            if (rank := rank_of(operand)) == len(p):
                views[index], widest = p, True
            elif any(size != 1 for size in ranked_shape(operand)):
                require(rank and rank < len(p), "has an operand of a higher rank than its result")
                views[index] = axes.broadcast_view(p, rank or 0)
        require(widest, "has a result of a higher rank than its operands")
        return Move(views, dict.fromkeys(range(len(self.results)), p))

    def infer_dims(self, sizes: SizeAnalysis) -> PartialDims | None:
        columns = zip_longest(*(reversed(sizes.dims(x)) for x in self.operands), fillvalue=1)
        candidates = [set(column) - {1} or {1} for column in columns]
        return [each.pop() if len(each) == 1 else None for each in reversed(candidates)]


class ImageInterface(Interface):
    """An op that knows which of its axes are the channels, such as a convolution."""

    def image_layouts(self) -> Iterable[tuple[SSAValue, Layout]]:
        """The operands and results of known rank that have channels, each with its layout."""
        raise NotImplementedError


class LayoutSensitiveInterface(ImageInterface, PermuteInterface):
    """Such an op that can have its channels first or last."""

    def has_format(self, channels_first: bool) -> bool:
        raise NotImplementedError

    def switched(self, channels_first: bool) -> Move:
        """The move into a format that the op does not have. Raises as `permuted` does."""
        raise NotImplementedError

    def filter_move(self, channels_first: bool) -> Move | None:
        """For an op that takes its filter in any order: into the one that suits this format.

        It is made only where it costs no transpose, as for a constant.
        """
        return None

    def reason_to_stay(self) -> str | None:
        """Why the op need not be switched, unless that saves transposes. "" needs no mention."""
        return None


class TransposeInterface(Interface):
    """Its result is its first operand, with the axes in another order."""

    def constant_permutation(self) -> Permutation | None:
        """None if it is not valid, or is only known at run time."""
        raise NotImplementedError


class SizeQueryInterface(Interface):
    """Each result depends only on the shape of the operand with the same index."""

    SERVES_BROADCASTS: ClassVar[bool] = False
    """Whether its dialect needs it just to add a bias. It then does not end a layer."""

    def read_permuted(self, index: int, p: Permutation, build: "Builder") -> None:
        """Keeps the result as it was, now that the operand is permuted. Builds after the op."""


def permutation_of(op: object) -> Permutation | None:
    """Of a transpose in any dialect."""
    return op.constant_permutation() if isinstance(op, TransposeInterface) else None


# What implementations of `permuted` are written with.


def require_ranks(p: Permutation, *values: SSAValue) -> None:
    for value in values:
        if (rank := rank_of(value)) != len(p):
            raise Declined(f"has a tensor of {'unknown' if rank is None else 'another'} rank")


def renamed_axes(old: Iterable[int], p: Permutation) -> tuple[int, ...]:
    """Where these axes stand after the permutation. Negative ones count from the end."""
    return tuple(p.index(normal_axis(axis, len(p))) for axis in old)


def uniform_move(
    op: Operation, p: Permutation, operands: Iterable[int] = (0,), **changes: Any
) -> Move:
    """These operands and all results take the permutation."""
    views = dict.fromkeys(operands, p)
    require_ranks(p, *(op.operands[index] for index in views), *op.results)
    return Move(views, dict.fromkeys(range(len(op.results)), p), **changes)


def per_axis_move(op: Operation, p: Permutation, operands: Iterable[int], *names: str) -> Move:
    """A uniform move, for an op whose properties of these names have an entry per axis."""
    given = {name: values for name in names if (values := getattr(op, name, ()))}
    require(all(len(values) == len(p) for values in given.values()), "lacks an entry per axis")
    changed = {name: permute(values, p) for name, values in given.items()}
    return uniform_move(op, p, operands, properties=changed)


def reducing_move(op: Operation, p: Permutation, dropped: Iterable[int], **changes: Any) -> Move:
    """The first operand takes the permutation, and the results lack some of its axes."""
    rest = axes.dropping(p, [normal_axis(axis, len(p)) for axis in dropped])
    require_ranks(p, op.operands[0])
    require_ranks(rest, *op.results)
    return Move({0: p}, dict.fromkeys(range(len(op.results)), rest), **changes)


def matching_permutation(source: SSAValue, target: SSAValue, p: Permutation) -> Permutation:
    """The permutation of `target` that matches this one of `source`, with the same elements.

    A tensor of unknown rank counts as flat.
    """
    sizes = SizeAnalysis()
    before, after = ((None,) if rank_of(v) is None else sizes.dims(v) for v in (source, target))
    require(len(before) == len(p), "has a tensor of another rank")
    require(0 not in before + after, "has an empty tensor")
    if (matching := axes.through_reshape(before, after, p)) is None:
        raise Declined("merges or splits axes that the other layout tears apart")
    return matching
