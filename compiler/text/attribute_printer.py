"""Types, attributes and locations, printed as MLIR prints them, each only once."""

# pyright: reportPrivateUsage=false
from collections.abc import Callable, Iterable, Mapping
from typing import Any, cast

from xdsl.dialect_interfaces.op_asm import OpAsmDialectInterface
from xdsl.dialects import builtin
from xdsl.dialects.builtin import AnyFloat, LocationAttr, NoneAttr, StringAttr, UnknownLoc
from xdsl.ir import Attribute
from xdsl.printer import Printer

from conv_opt.ir import locations, tensors
from conv_opt.ir.dense import Blob, DenseAttr, Elements, ResourceAttr, elements_of
from conv_opt.ir.scalars import scalar_of
from conv_opt.text import literals
from conv_opt.text.attribute_parser import RANGE_END
from conv_opt.text.file_slice import Buffer

HOLE = "\0"
"""Two of these enclose the number of a large constant, whose digits are filled in on output."""


class AttributePrinter(Printer):
    """Collects text in `parts`. xDSL's ops and attributes print themselves through it too."""

    def __init__(self, *, generic: bool = False, elide_above: int | None = None) -> None:
        super().__init__(print_generic_format=generic)
        self.parts: list[str] = []
        self.holes: list[Elements | Buffer] = []
        self.blobs: dict[str, Blob] = {}
        self.elide_above = elide_above
        # Keyed by identity, which is far cheaper than an attribute's hash. Holding the attribute
        # keeps its identity from being reused.
        self._texts: dict[int, tuple[str, Attribute]] = {}
        self._dictionaries: dict[tuple[object, ...], str] = {}
        self._signatures: dict[tuple[int, ...], str] = {}

    def print_string(self, text: str, *, indent: int | None = None) -> None:
        if "\n" in text:
            text = text.replace("\n", "\n" + "  " * (self._indent if indent is None else indent))
        self.parts.append(text)

    def _print_new_line(self, indent: int | None = None, print_message: bool = True) -> None:
        self.print_string("\n", indent=indent)

    def print_attribute(self, attribute: Attribute) -> None:
        self.parts.append(self.formatted(attribute))

    def print_attr_dict(self, attr_dict: Mapping[str, Attribute]) -> None:
        self.parts.append(self.format_dictionary(attr_dict))

    def print_string_literal(self, string: str) -> None:
        self.parts.append(literals.quote(string))

    def print_float(self, value: float, type: AnyFloat) -> None:
        if scalar := scalar_of(type):
            self.parts.append(literals.format_float(scalar.pack(value), scalar))
        else:
            super().print_float(value, type)

    def formatted(self, attribute: Attribute) -> str:
        if known := self._texts.get(id(attribute)):
            return known[0]
        formatter = _FORMATTERS.get(type(attribute), AttributePrinter._format_through_xdsl)
        text = formatter(self, attribute)
        self._texts[id(attribute)] = (text, attribute)
        return text

    def format_all(self, attributes: Iterable[Attribute]) -> str:
        return ", ".join(map(self.formatted, attributes))

    def format_dictionary(self, entries: Mapping[str, Attribute]) -> str:
        key = (*entries, *map(id, entries.values()))
        if (text := self._dictionaries.get(key)) is None:
            items = (self._format_entry(name, entries[name]) for name in sorted(entries))
            text = self._dictionaries[key] = f"{{{', '.join(items)}}}"
        return text

    def _format_entry(self, name: str, value: Attribute) -> str:
        name, text = literals.name_or_string(name), self.formatted(value)
        return name if isinstance(value, builtin.UnitAttr) else f"{name} = {text}"

    def format_signature(self, inputs: list[Attribute], outputs: list[Attribute]) -> str:
        key = (len(inputs), *map(id, inputs), *map(id, outputs))
        if (text := self._signatures.get(key)) is None:
            results = self.format_all(outputs)
            if len(outputs) != 1 or results.startswith("("):
                results = f"({results})"
            text = self._signatures[key] = f"({self.format_all(inputs)}) -> {results}"
        return text

    def hole(self, data: Elements | Buffer) -> str:
        self.holes.append(data)
        return f'"0x{HOLE}{len(self.holes) - 1}{HOLE}"'

    def _format_through_xdsl(self, attribute: Attribute) -> str:
        outer, self.parts = self.parts, []
        super().print_attribute(attribute)
        text, self.parts = "".join(self.parts), outer
        return text

    def _format_tensor(self, type: builtin.TensorType) -> str:
        if tensors.has_encoding(type):
            return self._format_through_xdsl(type)
        sizes = "".join("?x" if n is None else f"{n}x" for n in tensors.shape_of(type) or ())
        return f"tensor<{sizes}{self.formatted(type.element_type)}>"

    def _format_array(self, array: builtin.ArrayAttr[Attribute]) -> str:
        return f"[{', '.join(map(self._format_item, array.data))}]"

    def _format_item(self, item: Attribute) -> str:
        """In an array, numbers of the default types go without their type."""
        text = self.formatted(item)
        if isinstance(item, builtin.IntegerAttr):
            return text.removesuffix(" : i64")
        if isinstance(item, builtin.FloatAttr) and not text.startswith("0x"):
            return text.removesuffix(" : f64")
        return text

    def _format_dense(self, attribute: Attribute) -> str:
        if (elements := elements_of(attribute)) is None:
            return self._format_through_xdsl(attribute)
        type = self.formatted(elements.type)
        limit = self.elide_above
        if limit is not None and elements.count > limit and not elements.is_splat:
            return f"dense_resource<__elided__> : {type}"
        body = self.hole(elements) if elements.prints_as_hex else elements.literal()
        return f"dense<{body}> : {type}"

    def _format_dense_array(self, array: builtin.DenseArrayBase) -> str:
        if not (scalar := scalar_of(array.elt_type)) or not array.data.data:
            return self._format_through_xdsl(array)
        words = literals.format_elements(array.data.data, scalar)
        return f"array<{self.formatted(array.elt_type)}: {', '.join(words)}>"

    def _format_resource(self, attribute: ResourceAttr) -> str:
        blob, type = attribute.data
        name, suffix = blob.name, 0
        # Functions from two modules may meet in one, each with a blob of the same name.
        while blob.hex is not None and self.blobs.setdefault(name, blob) is not blob:
            suffix += 1
            name = f"{blob.name}_{suffix}"
        return f"dense_resource<{literals.name_or_string(name)}> : {self.formatted(type)}"

    def _format_stock_resource(self, attribute: builtin.DenseResourceAttr) -> str:
        name = attribute.resource_handle.data
        interface = builtin.Builtin.get_interface(OpAsmDialectInterface)
        digits = interface.build_resources([name]).get(name) if interface else None
        blob = Blob(name, digits[2:].upper().encode() if digits else None)
        if name in self.blobs and self.blobs[name].hex == blob.hex:
            blob = self.blobs[name]
        return self._format_resource(ResourceAttr((blob, cast(Attribute, attribute.type))))

    def format_location(
        self, location: Attribute, inner: Callable[[Attribute], str] | None = None
    ) -> str:
        """What stands inside `loc(...)`. `inner` formats the locations that this one holds."""
        parts = [(inner or self.format_location)(part) for part in printed_children(location)]
        if isinstance(location, builtin.FileLineColLoc):
            start = (
                f"{self.formatted(location.filename)}:{location.line.data}:{location.column.data}"
            )
            return f"{start} to {end}" if (end := getattr(location, RANGE_END, None)) else start
        if isinstance(location, builtin.NameLoc):
            return self.formatted(location.desc) + "".join(f"({part})" for part in parts)
        if isinstance(location, builtin.CallSiteLoc):
            return f"callsite({' at '.join(parts)})"
        if isinstance(location, builtin.FusedLoc):
            plain = isinstance(location.metadata, NoneAttr)
            metadata = "" if plain else f"<{self.formatted(location.metadata)}>"
            return f"fused{metadata}[{', '.join(parts)}]"
        return "unknown"


def printed_children(location: Attribute) -> tuple[Attribute, ...]:
    if isinstance(location, builtin.NameLoc) and isinstance(
        location.location, NoneAttr | UnknownLoc
    ):
        return ()
    return locations.children(location)


_FORMATTERS: dict[type[Attribute], Callable[[AttributePrinter, Any], str]] = {
    builtin.TensorType: AttributePrinter._format_tensor,
    builtin.ArrayAttr: AttributePrinter._format_array,
    StringAttr: lambda _, string: literals.quote(string.data),
    builtin.DenseArrayBase: AttributePrinter._format_dense_array,
    DenseAttr: AttributePrinter._format_dense,
    builtin.DenseIntOrFPElementsAttr: AttributePrinter._format_dense,
    ResourceAttr: AttributePrinter._format_resource,
    builtin.DenseResourceAttr: AttributePrinter._format_stock_resource,
    **dict.fromkeys(
        cast(Any, LocationAttr).__args__,
        lambda printer, location: f"loc({printer.format_location(location)})",
    ),
}
