"""Regions and loops whose bodies are written as formulas."""

from collections.abc import Callable, Sequence

from xdsl.ir import Attribute, Block, Region

from conv_opt.dialects.hlo import stablehlo as hlo
from conv_opt.dialects.hlo.builder import HloBuilder
from conv_opt.dialects.hlo.sizes import Dims
from conv_opt.passes.conversion.tf_to_hlo.rules.terms import Term, terms_of

Formula = Callable[..., Sequence[Term]]


def region_of(
    outer: HloBuilder, types: Sequence[Attribute], formula: Formula, dims: Sequence[Dims] = ()
) -> Region:
    """The formula takes a term per argument. `dims` tells the dynamic sizes of the arguments."""
    region = Region(block := Block(arg_types=types))
    build = HloBuilder(block, outer.sizes)
    build.location = outer.location
    for argument, sizes in zip(block.args, dims, strict=False):
        build.declare(argument, sizes)
    results = formula(*terms_of(build, block.args))
    build.insert(hlo.ReturnOp(*(term.value for term in results)))
    return region


def loop(state: Sequence[Term], condition: Callable[..., Term], step: Formula) -> list[Term]:
    """Both functions take the state, and reach other values through `Term.of`. Sizes stay."""
    build, values = state[0].build, [term.value for term in state]
    types, dims = [value.type for value in values], [term.dims for term in state]
    regions = [
        region_of(build, types, lambda *terms: [condition(*terms)], dims),
        region_of(build, types, step, dims),
    ]
    results = build.insert(hlo.WhileOp(*values, type=types, regions=regions)).results
    return terms_of(build, list(map(build.declare, results, dims)))
