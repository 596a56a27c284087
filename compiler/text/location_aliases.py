"""The `#loc` aliases that MLIR prints locations through, numbered as it numbers them."""

from dataclasses import dataclass

from xdsl.ir import Attribute, Operation

from conv_opt.text.attribute_printer import AttributePrinter, printed_children


@dataclass
class _Alias:
    location: Attribute
    depth: int = 0
    early: bool = False
    """Defined above the module, as the aliases that block arguments use must be."""
    name: str = ""


class LocationAliases:
    def __init__(self, top: Operation, printer: AttributePrinter, generic: bool = False) -> None:
        self._generic = generic
        self._printer = printer
        self._aliases: dict[str, _Alias] = {}
        self._by_identity: dict[int, _Alias] = {}
        self._visit_op(top)
        self._ordered = sorted(self._aliases.values(), key=lambda alias: alias.depth)
        for index, alias in enumerate(self._ordered):
            alias.name = f"#loc{index or ''}"

    def name(self, location: Attribute) -> str:
        return self._by_identity[id(location)].name

    def definitions(self, *, early: bool) -> str:
        return "".join(
            f"{alias.name} = loc({self._printer.format_location(alias.location, self.name)})\n"
            for alias in self._ordered
            if alias.early == early
        )

    def _visit_op(self, op: Operation) -> None:
        self._visit(op.location, early=False)
        # A custom syntax may leave out the regions, or the locations of their arguments.
        custom = not self._generic and not getattr(op, "needs_generic_form", bool)()
        if custom and getattr(op, "hides_regions", bool)():
            return
        for region in op.regions:
            for block in region.blocks:
                for argument in () if custom and hasattr(op, "ARGUMENT_NAME") else block.args:
                    self._visit(argument.location, early=True)
                for inner in block.ops:
                    self._visit_op(inner)

    def _visit(self, location: Attribute, early: bool) -> _Alias:
        alias = self._by_identity.get(id(location))
        if alias is None or (early and not alias.early):
            alias = self._aliases.setdefault(
                self._printer.format_location(location), _Alias(location)
            )
            self._by_identity[id(location)] = alias
            alias.early |= early
            inner = [self._visit(part, early).depth + 1 for part in printed_children(location)]
            alias.depth = max(inner, default=0)
        return alias
