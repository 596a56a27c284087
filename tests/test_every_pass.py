"""What holds for all passes: results stay, and IR from xDSL's own parser does as well as ours."""

import pytest
from commands import EXAMPLES
from hypothesis import given, settings
from networks import assert_same_results, networks
from xdsl.context import Context
from xdsl.parser import Parser

import conv_opt
from conv_opt import registry

OPTIONS = {
    "tf-layout-assignment": "{force-data-format=NCHW}",
    "tf-layout-optimization": "{force-data-format=NCHW}",
}
PASSES = [name + OPTIONS.get(name, "") for name in registry.PASSES]


@pytest.mark.parametrize("pipeline", PASSES)
@settings(max_examples=settings().max_examples // 2)
@given(text=networks())
def test_results_stay(pipeline, text):
    assert_same_results(text, pipeline)


@pytest.mark.parametrize("pipeline", PASSES)
def test_on_xdsls_own_ir(pipeline):
    text = (EXAMPLES / "dcgan.mlir").read_text()
    ctx = conv_opt.register(Context())
    module = conv_opt.run_passes(Parser(ctx, text).parse_module(), pipeline, ctx=ctx)
    module.verify()
    printed = str(module)
    Parser(conv_opt.register(Context()), printed).parse_module().verify()
    assert all(conv_opt.compare(conv_opt.parse(text), conv_opt.parse(printed)))
