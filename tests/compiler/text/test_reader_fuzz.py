"""Any bytes give a module or a diagnostic, with and without shortcuts, and modules read back."""

import random
import re

from hypothesis import given, settings
from hypothesis import strategies as st
from support.commands import ROOT
from support.lowering import SYNTAX
from support.networks import network

import conv_opt
from conv_opt.context import new_context
from conv_opt.ir.verifier import verify
from conv_opt.text.parser import parse_source
from conv_opt.text.source import Source, to_utf8

TOKEN = re.compile(rb'"[^"\n]*"|[\w.%#!@^]+|\s+|.', re.DOTALL)
SEEDS = [network(seed, 4, seed % 2).encode() for seed in range(6)] + [
    re.sub(rb"(?m)^ *//.*\n", b"", part)
    for folder in ("text", "dialects")
    for path in sorted((ROOT / "tests/lit" / folder).rglob("*.mlir"))
    for part in path.read_bytes().split(b"// -----")
    if len(part) < 12_000 and (folder == "text" or b"expected-error" not in part)
]
# The file of StableHLO's syntax is too long for one seed.
SEEDS += re.findall(rb"(?ms)^func\.func .*?^}$", SYNTAX.read_bytes())
ODDITIES = [
    b"0",
    b"-1",
    b"1.0e999",
    b"9" * 20,
    b"?",
    b"*",
    b"\n",
    b"\r",
    b"//",
    b'"',
    b"\\",
    b"\xff",
]
ODDITIES += [
    b"\0",
    b" loc(unknown)",
    b'"0x' + b"AB" * 200 + b'"',
    b"#0",
    b":2",
    b"unit",
    b"[]",
    b"{}",
]


def mutated(seed):
    rng = random.Random(seed)
    tokens = TOKEN.findall(rng.choice(SEEDS))
    for _ in range(rng.choice([1, 1, 2, 5])):
        at, other = rng.randrange(len(tokens) + 1), rng.choice(tokens or [b" "])
        alike = [token for token in tokens if tokens[at:] and token[:1] == tokens[at][:1]]
        edits = [[], [other], [rng.choice(ODDITIES)], *[[rng.choice(alike or [other])]] * 3]
        tokens[at : at + rng.choice([0, 1, 1, 1, 4])] = rng.choice(edits)
    return b"".join(tokens)


def outcome(data, memoise):
    """The module's text with its locations, or the error."""
    try:
        module = parse_source(Source(to_utf8(data, "f"), "f"), new_context(), memoise=memoise)
        verify(module)
    except conv_opt.CompileError as error:
        assert error.diagnostics[0].position, error
        return None, str(error)
    return module, conv_opt.to_text(module, debuginfo=True)


def check(data):
    module, text = outcome(data, memoise=True)
    assert outcome(data, memoise=False)[1] == text
    if module is not None:
        plain = conv_opt.to_text(module)
        for printed in (text, plain, conv_opt.to_text(module, generic=True)):
            assert conv_opt.to_text(conv_opt.parse(printed)) == plain


@settings(max_examples=settings().max_examples * 4)
@given(st.integers(0, 2**48))
def test_mutated_modules(seed):
    check(mutated(seed))


@given(st.binary(max_size=60) | st.text('{}[]()<>"%#!@^:=,x01.- \nlocdensmu', max_size=40))
def test_arbitrary_bytes(data):
    check(data)
