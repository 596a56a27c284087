"""Imports run one way, inside functions too."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

PARTS = (
    "base", "general", "normalize", "job", "fusion", "backprop", "decompose", "raising", "layout",
    "lifting", "gradients", "quantization", "targets", "views", "tensorflow",
)  # fmt: skip
PARTS = [
    "compiler",
    "dialects",
    *(f"passes.{part}" for part in PARTS),
    "tools",
]
"""Each may import those before it."""


def part_of(module):
    """Of a dotted name below conv_opt."""
    first, second, *_ = *module.split("."), ""
    if first == "passes":
        return f"passes.{second}"
    return first if first in ("dialects", "tools") else "compiler"


def imports_in(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom) and not node.level:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def offences(part, source):
    ours = [name for name in imports_in(source) if name.startswith("conv_opt.")]
    used = {part_of(name.removeprefix("conv_opt.")) for name in ours} - {part}
    late = {each for each in used if PARTS.index(each) > PARTS.index(part)}
    return late | (used & {"passes.tensorflow"})


def test_each_part_imports_only_those_before_it():
    found = {}
    for folder in ("compiler", "dialects", "passes", "tools"):
        for path in (ROOT / folder).rglob("*.py"):
            name = ".".join(path.relative_to(ROOT).with_suffix("").parts)
            # The public API names its functions for type checkers, and loads them on first use.
            if name not in ("compiler.__init__", "passes.__init__"):
                found[name] = offences(part_of(name), path.read_text())
    assert {name: parts for name, parts in found.items() if parts} == {}


@pytest.mark.parametrize(
    ("part", "source"),
    [
        ("passes.fusion", "def f():\n    from conv_opt.passes.layout.conversion import ToNHWC"),
        ("passes.fusion", "from conv_opt.passes import layout"),
        ("tools", "import conv_opt.passes.tensorflow.graphs"),
        ("dialects", "from conv_opt.passes.job import Job"),
    ],
)
def test_an_import_the_wrong_way_is_found(part, source):
    assert offences(part, source)
