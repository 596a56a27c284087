"""A pass's options: the fields of its dataclass, set from `a=b c=d` text."""

import dataclasses
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, NamedTuple, TypeVar, get_args, get_origin, get_type_hints

from xdsl.passes import ModulePass

from conv_opt.diagnostics import CompileError

T = TypeVar("T")

_SETTING = re.compile(r"""([^\s=]+)(?:=(?:"([^"]*)"|'([^']*)'|\{([^{}]*)\}|(\S*)))?""")
_BOOLEANS = {"": True, "true": True, "1": True, "false": False, "0": False}


def option(default: T, help: str) -> T:
    """Declares a field of a pass. Its type is bool, int, float, str or a Literal of strings."""
    return dataclasses.field(default=default, metadata={"help": help})


def unsupported(default: T, instead: str) -> T:
    """Declares an option of TensorFlow's of which we honour only the default.

    Any other value is accepted with a warning. `instead` says what happens regardless.
    """
    help = f"Other values get a warning: {instead}"
    return dataclasses.field(default=default, metadata={"help": help, "instead": instead})


def warnings_about(step: ModulePass) -> Iterator[str]:
    """One for each option whose value the pass will not honour."""
    for field in dataclasses.fields(step):
        if "instead" in field.metadata and (value := getattr(step, field.name)) != field.default:
            text = str(value).lower() if isinstance(value, bool) else value
            setting = f"{field.name.replace('_', '-')}={text}"
            yield f"{step.name} ignores {setting}: {field.metadata['instead']}"
    # An option may name passes, which have options too.
    for nested in getattr(step, "nested_passes", list[ModulePass])():
        yield from warnings_about(nested)


class Option(NamedTuple):
    name: str
    type: Any
    default: object
    help: str

    @property
    def values(self) -> str:
        if get_origin(self.type) is Literal:
            return "|".join(filter(None, get_args(self.type)))
        return {bool: "true|false", int: "N", float: "X"}.get(self.type, "TEXT")

    def convert(self, text: str) -> object:
        if get_origin(self.type) is Literal:
            return {choice: choice for choice in get_args(self.type)}[text]
        return _BOOLEANS[text.lower()] if self.type is bool else self.type(text)


def options_of(pass_class: type[ModulePass]) -> dict[str, Option]:
    types = get_type_hints(pass_class)
    options = (
        Option(f.name.replace("_", "-"), types[f.name], f.default, f.metadata.get("help", ""))
        for f in dataclasses.fields(pass_class)
    )
    return {entry.name: entry for entry in options}


def configure(pass_class: type[ModulePass], text: str) -> ModulePass:
    given = {name: "".join(spellings) for name, *spellings in _SETTING.findall(text)}
    return pass_class(**checked_values(pass_class, given))


def checked_values(pass_class: type[ModulePass], given: Mapping[str, object]) -> dict[str, Any]:
    """By the names of the fields. Each value is given as text, or prints as such."""
    options, values = options_of(pass_class) if given else {}, dict[str, Any]()
    for name, value in given.items():
        if (entry := options.get(name.replace("_", "-"))) is None:
            known = f"it takes {', '.join(options)}" if options else "it takes none"
            raise CompileError(f"{pass_class.name} has no option '{name}': {known}")
        if value is None:
            continue
        try:
            values[entry.name.replace("-", "_")] = entry.convert(str(value))
        except (KeyError, ValueError):
            message = f"{pass_class.name}: '{value}' does not fit {entry.name}={entry.values}"
            raise CompileError(message) from None
    return values


def suggestion(word: str, choices: Iterable[str], prefix: str = "") -> str:
    from difflib import get_close_matches  # Imported late, as only mistakes need it.

    nearest = get_close_matches(word, list(choices), n=1, cutoff=0.5)
    return f"; did you mean '{prefix}{nearest[0]}'?" if nearest else ""
