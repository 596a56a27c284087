"""Ops, functions and modules, printed byte for byte as MLIR prints them."""

# pyright: reportPrivateUsage=false

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from xdsl.dialects import builtin, func
from xdsl.ir import Attribute, Block, BlockArgument, Operation, Region, SSAValue
from xdsl.traits import IsTerminator

from conv_opt.ir.dense import Elements
from conv_opt.ir.operands import value_type
from conv_opt.ir.wrapping import WrapperInterface
from conv_opt.text import literals
from conv_opt.text.attribute_printer import HOLE, AttributePrinter
from conv_opt.text.file_slice import in_chunks
from conv_opt.text.location_aliases import LocationAliases
from conv_opt.text.names import Names


@dataclass(frozen=True)
class PrintOptions:
    generic: bool = False
    debuginfo: bool = False
    local_scope: bool = False
    """Locations stand in place, not behind aliases."""
    elide_above: int | None = None
    """Constants with more elements than this are left out."""


class ModulePrinter(AttributePrinter):
    def __init__(self, top: Operation, options: PrintOptions) -> None:
        super().__init__(generic=options.generic, elide_above=options.elide_above)
        self._top = top
        self._options = options
        self._names = Names(top, options.generic)
        aliased = options.debuginfo and not options.local_scope
        self._aliases = LocationAliases(top, self, options.generic) if aliased else None

    def chunks(self) -> Iterator[bytes | memoryview]:
        """The file in pieces, so that no second copy of the weights is ever whole."""
        self.parts.append(self._aliases.definitions(early=True) if self._aliases else "")
        self.print_op(self._top)
        self.parts += "\n", self._aliases.definitions(early=False) if self._aliases else ""
        self._print_resources()
        for index, piece in enumerate("".join(self.parts).split(HOLE)):
            if index % 2:
                data = self.holes[int(piece)]
                yield from data.hex_chunks() if isinstance(data, Elements) else in_chunks(data)
            else:
                yield piece.encode(errors="surrogateescape")

    def print_op(self, op: Operation) -> None:
        if op.results:
            self.parts.append(self._names.definitions[op] + " = ")
        if self._options.generic or not _has_custom_syntax(type(op)) or _needs_generic_form(op):
            self._print_generic(op)
        elif isinstance(op, func.FuncOp):
            self._print_function(op)
        elif isinstance(op, builtin.ModuleOp):
            self._print_module(op)
        elif isinstance(op, WrapperInterface) and (inner := op.wrapped()):
            operands = f"({', '.join(map(self._name, op._operands))})" if op._operands else ""
            self.parts.append(f"{op.name}{operands} wraps ")
            self._print_generic(inner)
        else:
            self._print_custom(op)
        if self._aliases:
            self.parts.append(f" loc({self._aliases.name(op.location)})")
        elif self._options.debuginfo:
            self.parts.append(" " + self.formatted(op.location))

    def _print_generic(self, op: Operation) -> None:
        name, attributes, operands = f'"{op.name}"', op.attributes, op._operands
        if op.name == builtin.UnregisteredOp.name:
            attributes = dict(attributes)
            name = self.formatted(attributes.pop("op_name__"))
        text = f"{name}({', '.join(map(self._name, operands))})"
        if op._successors:
            text += f"[{', '.join(self._names.blocks[block] for block in op.successors)}]"
        if op.properties:
            text += f" <{self.format_dictionary(op.properties)}>"
        if op.regions:
            self.parts.append(text + " (")
            self.print_list(op.regions, self.print_region)
            text = ")"
        if attributes:
            text += " " + self.format_dictionary(attributes)
        inputs, outputs = [*map(value_type, operands)], [*map(value_type, op.results)]
        self.parts.append(f"{text} : {self.format_signature(inputs, outputs)}")

    def _print_custom(self, op: Operation) -> None:
        # Directly inside a function, `func.` goes without saying.
        inside = isinstance(op.parent_op(), func.FuncOp)
        self.parts.append(op.name.removeprefix("func.") if inside else op.name)
        if op.name == "arith.constant":
            self.print_op_attributes(op.attributes)
            self.parts.append(" " + self.formatted(op.properties["value"]))
        else:
            op.print(self)

    def _print_module(self, module: builtin.ModuleOp) -> None:
        nested = module.parent is not None and not isinstance(module.parent_op(), builtin.ModuleOp)
        self.parts.append("builtin.module" if nested else "module")
        if module.sym_name is not None:
            self.parts.append(" @" + literals.name_or_string(module.sym_name.data))
        self.print_op_attributes(module.attributes, print_keyword=True)
        self.parts.append(" ")
        self.print_region(module.body, print_empty_block=False)

    def _print_function(self, function: func.FuncOp) -> None:
        visibility = f"{function.sym_visibility.data} " if function.sym_visibility else ""
        name = literals.name_or_string(function.sym_name.data)
        signature, entry = function.function_type, function.body.blocks.first
        inputs = [
            self._format_argument(entry.args[i], _entries(function.arg_attrs, i))
            if entry is not None
            else self._with_attributes(self.formatted(type), _entries(function.arg_attrs, i))
            for i, type in enumerate(signature.inputs)
        ]
        self.parts.append(f"func.func {visibility}@{name}({', '.join(inputs)})")
        if outputs := signature.outputs.data:
            entries = [_entries(function.res_attrs, i) for i in range(len(outputs))]
            text = ", ".join(map(self._with_attributes, map(self.formatted, outputs), entries))
            bare = len(outputs) == 1 and not entries[0] and not text.startswith("(")
            self.parts.append(f" -> {text}" if bare else f" -> ({text})")
        self.print_op_attributes(function.attributes, print_keyword=True)
        if entry is not None:
            self.parts.append(" ")
            self.print_region(function.body, print_entry_block_args=False)

    def _with_attributes(self, text: str, entries: Mapping[str, Attribute]) -> str:
        return f"{text} {self.format_dictionary(entries)}" if entries else text

    def _format_argument(self, argument: BlockArgument, entries: Mapping[str, Attribute]) -> str:
        text = self._with_attributes(
            f"{self._name(argument)}: {self.formatted(argument.type)}", entries
        )
        if not self._options.debuginfo:
            return text
        inner = self._aliases.name if self._aliases else None
        return f"{text} loc({self.format_location(argument.location, inner)})"

    def _name(self, value: SSAValue) -> str:
        return self._names.values.get(value, "<<UNKNOWN SSA VALUE>>")

    def print_ssa_value(self, value: SSAValue) -> str:
        self.parts.append(name := self._name(value))
        return name[1:]

    def print_block_name(self, block: Block) -> str:
        self.parts.append(name := self._names.blocks[block])
        return name[1:]

    def print_block_argument(self, arg: BlockArgument, print_type: bool = True) -> None:
        self.parts.append(self._format_argument(arg, {}) if print_type else self._name(arg))

    def print_region(
        self,
        region: Region,
        print_entry_block_args: bool = True,
        print_empty_block: bool = True,
        print_block_terminators: bool = True,
    ) -> None:
        self.parts.append("{")
        outdent = "\n" + "  " * self._indent
        indent = outdent + "  "
        self._indent += 1
        for index, block in enumerate(region.blocks):
            empty = print_empty_block and block.first_op is None
            if index or empty or (print_entry_block_args and block.args):
                self.parts.append(outdent + self._format_label(block, is_entry=not index))
            for op in block.ops:
                if print_block_terminators or not op.has_trait(
                    IsTerminator, value_if_unregistered=False
                ):
                    self.parts.append(indent)
                    self.print_op(op)
        self._indent -= 1
        self.parts.append(outdent + "}")

    def _format_label(self, block: Block, is_entry: bool) -> str:
        arguments = ", ".join(self._format_argument(argument, {}) for argument in block.args)
        label = self._names.blocks[block] + (f"({arguments}):" if arguments else ":")
        names = [self._names.blocks[u.operation.parent] for u in block.uses if u.operation.parent]
        names.sort(key=lambda name: (len(name), name))
        if len(names) > 1:
            return f"{label}  // {len(names)} preds: {', '.join(names)}"
        if names:
            return f"{label}  // pred: {names[0]}"
        return label if is_entry else f"{label}  // no predecessors"

    def _print_resources(self) -> None:
        entries = [
            f"      {literals.name_or_string(name)}: {self.hole(blob.hex)}"
            for name, blob in self.blobs.items()
            if blob.hex is not None
        ]
        if entries:
            self.parts.append("\n{-#\n  dialect_resources: {\n    builtin: {\n")
            self.parts.append(",\n".join(entries) + "\n    }\n  }\n#-}\n")


@cache
def _has_custom_syntax(op_class: type[Operation]) -> bool:
    return op_class.print is not Operation.print


def _needs_generic_form(op: Any) -> bool:
    """An op may have more to say than its custom syntax has room for."""
    if op.name == "linalg.generic":
        return len(op.results) > 1  # xDSL cannot read the list of types that it and MLIR print.
    return hasattr(op, "needs_generic_form") and op.needs_generic_form()


def _entries(dictionaries: Any, index: int) -> Mapping[str, Attribute]:
    return dictionaries.data[index].data if dictionaries else {}


def to_text(
    module: Operation,
    *,
    generic: bool = False,
    debuginfo: bool = False,
    local_scope: bool = False,
    elide_above: int | None = None,
) -> str:
    """The module as MLIR would print it. The options are those of the `-mlir-print-*` flags."""
    printer = ModulePrinter(module, PrintOptions(generic, debuginfo, local_scope, elide_above))
    return b"".join(printer.chunks()).decode(errors="surrogateescape")
