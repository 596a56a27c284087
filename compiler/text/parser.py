"""Ops, functions and modules.

An exported network repeats a few hundred op lines with other operands. So what follows the
operands on a line, its tail, is parsed once, and found again by its text. A constant's is also
found by its text without the numbers.
"""

# pyright: reportPrivateUsage=false

import re
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

from xdsl.context import Context
from xdsl.dialects import builtin, func
from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, LocationAttr, ModuleOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.utils.exceptions import ParseError
from xdsl.utils.lexer import Span

from conv_opt.context import new_context, register, unknown_op
from conv_opt.diagnostics import CompileError, in_our_style
from conv_opt.ir import verifier
from conv_opt.ir.dense import DenseAttr, type_of_constant
from conv_opt.ir.wrapping import WrapperInterface
from conv_opt.registry import is_our_dialect
from conv_opt.text.attribute_parser import AttributeParser, unknown_dialect
from conv_opt.text.constant_parser import is_repeatable
from conv_opt.text.creation import (
    Tail,
    append,
    as_declared,
    create,
    file_location,
    make_tail,
    noted,
)
from conv_opt.text.lexer import SPACE, SUFFIX, Kind
from conv_opt.text.source import Source, to_utf8

A = TypeVar("A", bound=Attribute)

_USE = rf"%{SUFFIX}(?:#[0-9]{{1,3}}+)?"
_OP_LINE = re.compile(
    rf'(?:%({SUFFIX}) = )?("[\w.]++")\(((?:{_USE}(?:, {_USE})*+)?)\)([^\r\n]{{0,1000}}+)',
    re.ASCII,
)
_NUMBERS = re.compile(r"( <?\{value = dense<)([^>/\0]*+)>")
_TYPE_LIST = re.compile(r"\(([^()]*+)\)")
_NEXT_OP = re.compile(rf'{SPACE}(?=[%"])')
_WRAPPER_HEAD = re.compile(
    rf"(?:%({SUFFIX})(?::([1-9][0-9]?))?, )?%({SUFFIX}) = ([a-z_]++\.[a-z_]++)"
    rf"(?:\((%{SUFFIX}(?:, %{SUFFIX})*+)\))? wraps (?=\")",
    re.ASCII,
)


_Key = tuple[str, ...]
"""An op's name, and the text of its tail."""


class _Memo(NamedTuple):
    """What to remember a tail by, if it ends at this offset."""

    keys: list[_Key]
    end: int


class _Parameter(NamedTuple):
    name: Span | None
    type: Attribute
    attributes: dict[str, Attribute]
    location: LocationAttr


class ModuleParser(AttributeParser):
    def __init__(self, ctx: Context, source: Source, *, memoise: bool = True) -> None:
        super().__init__(ctx, source, memoise=memoise)
        self._tails: dict[_Key, Tail] = {}
        self._wrappers: dict[str, tuple[type[WrapperInterface], Attribute]] = {}
        """By name, with the type of the last result, which their operands have too."""
        self._file = builtin.StringAttr(source.name)
        self._first_uses: dict[str, Span] = {}

    def parse_file(self) -> ModuleOp:
        ops: list[Operation] = []
        while (kind := self._current_token.kind) is not Kind.EOF:
            if kind in (Kind.HASH_IDENT, Kind.EXCLAMATION_IDENT):
                self.parse_alias_definition()
            elif kind is Kind.FILE_METADATA_BEGIN:
                self.parse_file_metadata()
            else:
                ops.append(self.parse_operation())
        self._check_all_defined()
        self.check_resources()
        if len(ops) == 1 and isinstance(ops[0], ModuleOp):
            return ops[0]
        module = ModuleOp(ops)
        module.location = builtin.FileLineColLoc(self._file, builtin.IntAttr(0), builtin.IntAttr(0))
        return module

    def parse_operation(self) -> Operation:
        line = self.memoise and _OP_LINE.match(self.text, self.pos)
        if not line:
            head = _WRAPPER_HEAD.match(self.text, self.pos) if self._wrappers else None
            return (head and self._repeat_wrapper(head)) or self._parse_operation_in_full(None)
        key, end = _key_of(line)
        if (tail := self._known_tail(key, line)) and (op := self._repeat(tail, line, end)):
            return op
        # Nothing can continue a tail that ends in a bracket, except a location.
        keys = [key, _without_numbers(key)] if key[1].endswith((">", ")")) else []
        return self._parse_operation_in_full(_Memo([k for k in keys if is_repeatable(k[-1])], end))

    def _known_tail(self, key: _Key, line: re.Match[str]) -> Tail | None:
        if (tail := self._tails.get(key)) or not (like := self._tails.get(_without_numbers(key))):
            return tail
        value, start = like.properties.get("value"), line.start(4)
        if not isinstance(value, DenseAttr) or not (numbers := _NUMBERS.match(self.text, start)):
            return None
        try:
            elements = self.read_numbers(*numbers.span(2), value.data.type, value.data.scalar)
        except ValueError:
            return None
        tail = like._replace(properties=like.properties | {"value": DenseAttr(elements)})
        if is_repeatable(key[1]):
            self._tails[key] = tail
        return tail

    def _parse_block_body(self, block: Block) -> None:
        while (op := self.parse_optional_operation()) is not None:
            block.add_op(op)
            self._repeat_lines(block)

    def _repeat_lines(self, block: Block) -> None:
        """Adds known ops for as long as one follows another, with no need for the lexer."""
        start = offset = self.pos
        while self.memoise and (line := _OP_LINE.match(self.text, offset)):
            tail = self._tails.get((line[2], line[4]))
            following = _NEXT_OP.match(self.text, line.end())
            if not tail or not following or (operands := self._operands_for(tail, line)) is None:
                break
            location = file_location(self._file, self.source.position(line.start(2)))
            append(block, self._named(create(tail, operands, location), line[1]))
            offset = following.end()
        if offset != start:
            self._resume_from(offset)

    def _repeat(self, tail: Tail, line: re.Match[str], end: int) -> Operation | None:
        """Builds the op from a known tail. Whatever is unusual is left to the full parser."""
        if (operands := self._operands_for(tail, line)) is None:
            return None
        self._resume_from(end)
        location = self._parse_trailing_location(line.start(2))
        return self._named(create(tail, operands, location), line[1])

    def _operands_for(self, tail: Tail, line: re.Match[str]) -> list[SSAValue] | None:
        """None unless the line's operands and result fit the tail."""
        result = line[1]
        if (result and len(tail.result_types) != 1) or not self._is_new(result):
            return None
        return self._look_up(line[3], tail.operand_types)

    def _named(self, op: Operation, result: str | None) -> Operation:
        if result:
            # A plain tuple, as xDSL's own is indexed in Python.
            self.ssa_values[result] = (*op.results,)
        return op

    def _repeat_wrapper(self, head: re.Match[str]) -> Operation | None:
        """The same for an op that wraps one with a known tail."""
        outputs, count, last, name, waits = head.groups("")
        line = _OP_LINE.match(self.text, head.end())
        if name not in self._wrappers or not line or outputs == last:
            return None
        (key, end), (wrapper, last_type) = _key_of(line), self._wrappers[name]
        tail = self._known_tail(key, line)
        if not tail or len(tail.result_types) != int(count or bool(outputs)):
            return None
        controls = self._look_up(waits, [last_type] * waits.count("%"))
        if controls is None or not (self._is_new(outputs) and self._is_new(last)):
            return None
        if not (inner := self._repeat(tail, line, end)):
            return None
        op = wrapper.wrapping(inner, controls)
        self._finish_wrapper(op, head.start(4))
        if outputs:
            self.ssa_values[outputs] = op.results[:-1]
        self.ssa_values[last] = op.results[-1:]
        return op

    def _is_new(self, name: str) -> bool:
        return name not in self.ssa_values and name not in self.forward_ssa_references

    def _look_up(self, text: str, types: Sequence[Attribute]) -> list[SSAValue] | None:
        """The values in `%a, %b#1`, if they are defined and have these types."""
        uses = text[1:].split(", %") if text else []
        if len(uses) != len(types):
            return None
        found: list[SSAValue] = []
        for use, type in zip(uses, types, strict=True):
            name, _, number = use.partition("#")
            values, index = self.ssa_values.get(name, ()), int(number) if number else 0
            if index >= len(values) or (value := values[index])._type is not type:
                return None
            found.append(value)
        return found

    def _finish_wrapper(self, op: Operation, offset: int) -> None:
        """It has the location of the op that it wraps, unless another follows."""
        if self._current_token.kind is Kind.L_BRACE:
            op.attributes.update(self.parse_optional_attr_dict())
        if self.text.startswith("loc", self.pos):
            op.location = self._parse_trailing_location(offset)

    def _parse_operation_in_full(self, memo: _Memo | None) -> Operation:
        start = self.pos
        results = self._parse_op_result_list()
        name_offset = self.pos
        if self._current_token.kind is Kind.BARE_IDENT:
            op = self._parse_custom_op()
        else:
            op = self._parse_generic_op(memo)
        if isinstance(op, WrapperInterface) and _shares_location(op):
            self._finish_wrapper(op, name_offset)
            if self.memoise:
                self._wrappers[op.name] = type(op), op.results[-1].type
        else:
            op.location = self._parse_trailing_location(name_offset)
        bound = sum(count for _, count in results)
        if results and (bound != len(op.results) or not all(count for _, count in results)):
            self.raise_error(f"the op has {len(op.results)} results, but {bound} are named", start)
        first = 0
        for name, count in results:
            self._register_ssa_definition(name.text[1:], op.results[first : first + count], name)
            first += count
        return op

    def _parse_custom_op(self) -> Operation:
        token = self._consume_token()
        names = [token.text, f"func.{token.text}", f"builtin.{token.text}"]
        op_class = next(filter(None, map(self._defined_op, names)), None)
        if op_class is None:
            message = f"custom op '{token.text}' is unknown; write it in the generic form"
            self.raise_error(message, token.span)
        if op_class is func.FuncOp:
            return self._parse_function()
        if op_class.name == "arith.constant":
            attributes = self.parse_optional_attr_dict()
            value = self.parse_attribute()
            if (type := type_of_constant(value)) is None:
                self.raise_error("expected a constant with a type", token.span)
            return create(make_tail(op_class, {"value": value}, attributes, [], [type]), [])
        op = op_class.parse(self)
        op.properties = as_declared(op_class, op.properties)
        return op

    def _parse_generic_op(self, memo: _Memo | None) -> Operation:
        start = self.pos
        name = self.expect(self.parse_optional_str_literal, "expected an operation")
        op_class = self._defined_op(name) or self._unknown_op(name, start)
        names = self.parse_op_args_list()
        successors = self.parse_optional_successors() or []
        properties: dict[str, Attribute] = {}
        if self.parse_optional_punctuation("<"):
            properties = self.parse_optional_attr_dict()
            self.parse_punctuation(">", " after the properties")
        regions = self.parse_region_list()
        attributes = self.parse_optional_attr_dict()
        self.parse_punctuation(":", " and the op's type")
        type_offset = self.pos
        if self._current_token.kind is not Kind.L_PAREN:
            self.raise_error("expected the op's type, as in (tensor<f32>) -> tensor<f32>")
        inputs, outputs = self._parse_signature()
        tail = make_tail(op_class, properties, attributes, inputs, outputs)
        if memo and not regions and not successors and self.stopped_at(memo.end):
            self._tails.update(dict.fromkeys(memo.keys, tail))
        op = create(tail, self.resolve_operands(names, inputs, type_offset), regions=regions)
        if successors:
            op.successors = successors
        return op

    def _parse_signature(self) -> tuple[Sequence[Attribute], Sequence[Attribute]]:
        inputs = self._parse_known_types() or self.parse_comma_separated_list(
            self.Delimiter.PAREN, self.parse_type
        )
        self.parse_punctuation("->")
        outputs = self.parse_optional_comma_separated_list(self.Delimiter.PAREN, self.parse_type)
        return inputs, [self.parse_type()] if outputs is None else outputs

    def _parse_known_types(self) -> list[Attribute] | None:
        """Those of an op's operands were all read before, as a rule."""
        if not (listed := _TYPE_LIST.match(self.text, self.pos)):
            return None
        try:
            types: list[Attribute] = [self._types[text] for text in listed[1].split(", ")]
        except KeyError:
            return None
        self._resume_from(listed.end())
        return types

    def _defined_op(self, name: str) -> type[Operation] | None:
        found = self.ctx.get_optional_op(name)
        return None if found is None or issubclass(found, builtin.UnregisteredOp) else found

    def _unknown_op(self, name: str, offset: int) -> type[Operation]:
        dialect = name.partition(".")[0]
        allowed = self.ctx.allow_unregistered or is_our_dialect(dialect)
        if not name or dialect in ("func", "builtin", "tf_executor"):
            self.raise_error(f"'{name}' is not an op", offset)
        if not allowed:
            self.raise_error(unknown_dialect(name, dialect), offset)
        return unknown_op(name)

    def _parse_trailing_location(self, offset: int) -> LocationAttr:
        position = self.source.position(offset)
        if self.text.startswith("loc", self.pos) and (written := self.parse_optional_location()):
            return noted(written, position)
        return file_location(self._file, position)

    # Values and regions

    def resolve_operand(self, operand: UnresolvedOperand, type: A) -> SSAValue[A]:
        if operand.operand_name not in self.ssa_values:
            self._first_uses.setdefault(operand.operand_name, operand.span)
        return super().resolve_operand(operand, type)

    def _register_ssa_definition(self, name: str, values: Sequence[SSAValue], span: Span) -> None:
        super()._register_ssa_definition(name, values, span)
        self._first_uses.pop(name, None)
        for value in values:
            value.name_hint = None  # MLIR forgets names, and so does the fast path.

    def _check_all_defined(self) -> None:
        for name in self.forward_ssa_references:
            self.raise_error(f"use of undeclared value %{name}", self._first_uses.get(name))

    def parse_optional_region(
        self, arguments: Sequence[Parser.Argument] | None = None
    ) -> Region | None:
        parse = super().parse_optional_region
        return self.nested(lambda: parse(arguments), 4)

    def _parse_block(self) -> Block:
        if self._current_token.kind is not Kind.CARET_IDENT:
            self.raise_error("expected an operation or '}'")
        return super()._parse_block()

    def _parse_optional_block_arg_list(self, block: Block) -> Any:
        parameters = self.parse_optional_comma_separated_list(
            self.Delimiter.PAREN, self._parse_parameter
        )
        for name, type, attributes, location in parameters or ():
            if name is None or attributes:
                self.raise_error("a block argument needs a name, and takes no attributes")
            argument = block.insert_arg(type, len(block.args))
            argument.location = location
            self._register_ssa_definition(name.text[1:], (argument,), name)

    # Functions

    def _parse_function(self) -> func.FuncOp:
        visibility = self.parse_optional_visibility_keyword()
        name = self.parse_symbol_name().data
        inputs = self.parse_comma_separated_list(self.Delimiter.PAREN, self._parse_parameter)
        outputs = self._parse_function_results()
        attributes = self.parse_optional_attr_dict_with_keyword(("sym_name", "function_type"))
        named = [self.Argument(p.name, p.type, p.location) for p in inputs if p.name is not None]
        if 0 < len(named) < len(inputs):
            self.raise_error("either all arguments have names or none has", named[0].name)
        body = self.parse_optional_region(named or None) or Region()
        self._check_all_defined()
        function = func.FuncOp(
            name,
            ([p.type for p in inputs], [type for type, _ in outputs]),
            body,
            visibility,
            arg_attrs=_dictionaries([p.attributes for p in inputs]),
            res_attrs=_dictionaries([entries for _, entries in outputs]),
        )
        declared = function.get_irdl_definition().properties
        for key, value in attributes.data.items() if attributes else ():
            (function.properties if key in declared else function.attributes)[key] = value
        return function

    def _parse_parameter(self) -> _Parameter:
        start = self.pos
        if name := self._parse_optional_token(Kind.PERCENT_IDENT):
            self.parse_punctuation(":", " after the argument's name")
        type, attributes = self._parse_type_and_attributes()
        location = self._parse_trailing_location(start)
        return _Parameter(name.span if name else None, type, attributes, location)

    def _parse_type_and_attributes(self) -> tuple[Attribute, dict[str, Attribute]]:
        return self.parse_type(), self.parse_optional_attr_dict()

    def _parse_function_results(self) -> list[tuple[Attribute, dict[str, Attribute]]]:
        if not self.parse_optional_punctuation("->"):
            return []
        results = self.parse_optional_comma_separated_list(
            self.Delimiter.PAREN, self._parse_type_and_attributes
        )
        return [(self.parse_type(), {})] if results is None else results


def _key_of(line: re.Match[str]) -> tuple[_Key, int]:
    """With the offset at which the tail ends."""
    tail = line[4].partition(" loc(")[0]
    return (line[2], tail), line.start(4) + len(tail)


def _without_numbers(key: _Key) -> _Key:
    name, tail = key
    return (name, numbers[1], tail[numbers.end() :]) if (numbers := _NUMBERS.match(tail)) else key


def _shares_location(op: Operation) -> bool:
    """With its first op, as only the short form of a wrapper does."""
    block = op.regions[0].first_block if op.regions else None
    inner = block.first_op if block else None
    return inner is not None and inner.location is op.location and inner.next_op is not None


def _dictionaries(entries: list[dict[str, Attribute]]) -> ArrayAttr[DictionaryAttr] | None:
    return ArrayAttr(map(DictionaryAttr, entries)) if any(entries) else None


def parse_source(source: Source, ctx: Context, *, memoise: bool = True) -> ModuleOp:
    """Parses without verifying. Whatever is wrong with the text becomes a CompileError."""
    parser = None
    try:
        parser = ModuleParser(ctx, source, memoise=memoise)
        return parser.parse_file()
    except ParseError as error:
        message, offset = error.msg, error.span.start
    except (CompileError, MemoryError):
        raise
    except RecursionError:
        message, offset = "nesting is too deep", parser.pos if parser else 0
    except Exception as error:
        # xDSL's constructors reject bad values with exceptions of many kinds.
        message, offset = str(error) or "invalid syntax", parser.pos if parser else 0
    message = in_our_style(message)
    if offset >= len(source.text):
        message = f"unexpected end of file, which may be truncated: {message}"
        offset = len(source.text.rstrip())
    raise source.error(message, offset)


def parse(
    text: str | bytes,
    name: str = "<string>",
    *,
    ctx: Context | None = None,
    allow_unregistered: bool = False,
) -> ModuleOp:
    """Reads and verifies a module. `name` is the file name in locations and errors.

    Pass `ctx` to read dialects of your own too. Ours are added to it if it lacks them.
    """
    if ctx is not None and "tf" not in ctx.registered_dialect_names:
        register(ctx)
    module = parse_source(Source(to_utf8(text, name), name), ctx or new_context(allow_unregistered))
    verifier.verify(module)
    return module
