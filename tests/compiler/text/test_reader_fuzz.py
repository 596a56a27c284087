"""Any bytes give a module or a diagnostic, with and without shortcuts, and modules read back."""

import random
import re

from hypothesis import given, settings
from hypothesis import strategies as st
from support.commands import LIT
from support.networks import network

import conv_opt
from conv_opt.context import new_context
from conv_opt.ir.verifier import verify
from conv_opt.registry import DIALECTS, load_dialect
from conv_opt.text.parser import parse_source
from conv_opt.text.source import Source, to_utf8

TOKEN = re.compile(rb'"[^"\n]*"|[\w.%#!@^]+|\s+|.', re.DOTALL)
MAX_SEED_BYTES = 12_000


def seeds_in(folder, keep_errors=False):
    """The modules in the lit tests, and function by function those that are too long."""
    paths = sorted((LIT / folder).rglob("*.mlir"))
    assert paths, folder
    for path in paths:
        for part in path.read_bytes().split(b"// -----"):
            if keep_errors or b"expected-error" not in part:
                part = re.sub(rb"(?m)^ *//.*\n", b"", part)
                if len(part) < MAX_SEED_BYTES:
                    yield part
                else:
                    yield from re.findall(rb"(?ms)^func\.func .*?^}$", part)


SEEDS = [
    *(network(seed, 4, seed % 2).encode() for seed in range(6)),
    *seeds_in("compiler/text", keep_errors=True),
    *seeds_in("dialects"),
    *seeds_in("passes/normalize"),
]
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
        # An island only prints in its short form if its ops share its location.
        generic = conv_opt.to_text(module, generic=True, debuginfo="tf_executor.island" in plain)
        for printed in (text, plain, generic):
            assert conv_opt.to_text(conv_opt.parse(printed)) == plain


def test_the_seeds_hold_every_kind_of_custom_syntax():
    """Ops that inherit one `parse` are one kind."""
    modules = (outcome(seed, memoise=True)[0] for seed in SEEDS)
    seen = {type(op).parse.__func__ for module in modules if module for op in module.walk()}
    ops = (op for name in DIALECTS for op in load_dialect(name).operations)
    assert [op.name for op in ops if op.parse.__func__ not in seen] == []


@settings(max_examples=settings().max_examples * 4)
@given(st.integers(0, 2**48))
def test_mutated_modules(seed):
    check(mutated(seed))


@given(st.binary(max_size=60) | st.text('{}[]()<>"%#!@^:=,x01.- \nlocdensmu', max_size=40))
def test_arbitrary_bytes(data):
    check(data)
