"""What holds for all passes: results stay, and IR from xDSL's own parser does as well as ours."""

import re
from collections import Counter

import pytest
from hypothesis import settings
from support.commands import EXAMPLES
from support.functions import rewritten
from support.networks import assert_same_results
from support.pipelines import MAY_REFUSE, PASSES, VIEWS, WITHOUT_SAMPLES, input_for
from support.vague_types import some_inputs, vague
from xdsl.context import Context
from xdsl.dialects import get_all_dialects
from xdsl.parser import Parser

import conv_opt
from conv_opt import registry


def census(module):
    """What the module is made of, whatever the order of its ops."""
    text = conv_opt.to_text(module, debuginfo=True, local_scope=True)
    return Counter(re.sub(r"%[\w#]+", "%", text).splitlines())


@pytest.mark.parametrize("pipeline", [name for name in PASSES if name not in VIEWS])
def test_results_stay(pipeline):
    changed = 0
    for seed in range(settings().max_examples):
        text = input_for(pipeline, seed)
        assert_same_results(text, pipeline)
        before = conv_opt.parse(text)
        changed += census(before) != census(conv_opt.run_passes(before.clone(), pipeline))
        if changed >= settings().max_examples // 8:
            break
    assert changed >= 2


@pytest.mark.parametrize("pipeline", PASSES + WITHOUT_SAMPLES)
def test_types_without_ranks_or_sizes(pipeline):
    """Only a conversion may refuse them."""
    for seed in range(settings().max_examples // 4):
        text = input_for(pipeline, seed)
        module = conv_opt.parse(vague(text, seed, arguments=seed % 2))
        try:
            after = conv_opt.parse(conv_opt.to_text(conv_opt.run_passes(module.clone(), pipeline)))
        except conv_opt.CompileError:
            assert pipeline in MAY_REFUSE, seed
            continue
        if pipeline in PASSES:
            inputs = some_inputs(conv_opt.parse(text))
            for found in conv_opt.compare(module, after, inputs=inputs):
                assert found or found.detail.startswith("agreeing"), (seed, str(found))


@pytest.mark.parametrize("view", VIEWS)
def test_a_view_changes_nothing(view):
    text = input_for(view, 0)
    assert rewritten(text, view) == text


@pytest.mark.parametrize("pipeline", PASSES)
def test_on_xdsls_own_ir(pipeline):
    text = (EXAMPLES / "dcgan.mlir").read_text()
    ctx = conv_opt.register(Context())
    module = conv_opt.run_passes(Parser(ctx, text).parse_module(), pipeline, ctx=ctx)
    module.verify()
    printed = str(module)
    host = conv_opt.register(Context())
    for name in registry.STOCK_TARGETS:
        host.register_dialect(name, get_all_dialects()[name])
    Parser(host, printed).parse_module().verify()
    assert all(conv_opt.compare(conv_opt.parse(text), conv_opt.parse(printed)))
