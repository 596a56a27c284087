"""Command lines as MLIR's tools take them: one dash or two, `-flag=value` or `-flag value`."""

import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from conv_opt.diagnostics import CompileError
from conv_opt.options import suggestion

_SWITCH_VALUES = {"true": True, "1": True, "false": False, "0": False}


@dataclass(frozen=True)
class Flag:
    help: str
    value: str = ""
    """What the help calls the value. A flag without one is a switch."""
    convert: Callable[[str], Any] = str
    implied: str | None = None
    """The value when none is given. With one, a value can only follow `=`."""


COMMON = {"help": Flag("Show this text"), "version": Flag("Show the version")}


@dataclass
class CommandLine:
    files: list[str] = field(default_factory=list[str])
    given: list[tuple[str, Any]] = field(default_factory=list[tuple[str, Any]])
    """Every flag with its value, in order."""

    def get(self, name: str, default: Any = None) -> Any:
        return dict(self.given).get(name, default)

    def all(self, name: str) -> list[Any]:
        return [value for flag, value in self.given if flag == name]


def parse(words: Sequence[str], flags: Mapping[str, Flag]) -> CommandLine:
    line, pending = CommandLine(), list(reversed(words))
    while pending:
        word = pending.pop()
        if word == "--":
            line.files += reversed(pending)
            break
        if word == "-" or not word.startswith("-"):
            line.files.append(word)
            continue
        name, equals, text = word.removeprefix("-").removeprefix("-").partition("=")
        name = "help" if name == "h" else name
        if name not in flags:
            raise CompileError(
                f"unknown flag '{word.partition('=')[0]}'{suggestion(name, flags, '--')}"
            )
        line.given.append((name, _value(name, flags[name], text if equals else None, pending)))
    return line


def _value(name: str, flag: Flag, text: str | None, pending: list[str]) -> Any:
    text = flag.implied if text is None else text
    if text is None and flag.value and not pending:
        raise CompileError(f"{formatted(name)} needs a value: {flag.value}")
    try:
        if not flag.value:
            return text is None or _SWITCH_VALUES[text.lower()]
        return flag.convert(text := pending.pop() if text is None else text)
    except (KeyError, ValueError):
        raise CompileError(
            f"'{text}' does not fit {formatted(name)}={flag.value or 'true|false'}"
        ) from None


def nonempty(text: str) -> str:
    """An unset shell variable must not pass for a flag that was not given."""
    if not text:
        raise ValueError(text)
    return text


def natural(text: str) -> int:
    if int(text) < 0:
        raise ValueError(text)
    return int(text)


def formatted(name: str) -> str:
    return f"-{name}" if len(name) == 1 else f"--{name}"


def usage(name: str, flag: Flag) -> str:
    if not flag.value:
        return formatted(name)
    return (
        f"{formatted(name)} {flag.value}"
        if flag.implied is None
        else f"{formatted(name)}[={flag.value}]"
    )


def section(title: str, rows: Iterable[tuple[str, str]]) -> str:
    lines = [f"\n{title}:"]
    for term, meaning in rows:
        wrapped = textwrap.wrap(meaning, 64)
        lines.append(
            f"  {term:<32}  {wrapped.pop(0)}" if len(term) <= 32 and wrapped else f"  {term}"
        )
        lines += (" " * 36 + line for line in wrapped)
    return "\n".join(lines)


def describe(flags: Mapping[str, Flag]) -> str:
    return section("Options", ((usage(name, flag), flag.help) for name, flag in flags.items()))
