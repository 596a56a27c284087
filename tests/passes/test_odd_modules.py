"""Passes on modules that verify but that nobody would export: vague types, odd attributes, calls.

A pass may decline or refuse. It may not crash, leave a module that fails to verify, or change a
result.
"""

import random
import re

from hypothesis import given, settings
from hypothesis import strategies as st
from support.calibrated import LIFT
from support.networks import network
from support.pipelines import LOSSY, PASSES
from xdsl.dialects.func import CallOp, FuncOp, ReturnOp

import conv_opt
from conv_opt.context import new_context
from conv_opt.dialects import tf
from conv_opt.ir.tensors import is_float, shape_of, with_shape
from conv_opt.ir.walking import ops_of
from conv_opt.pipeline import parse_pipeline
from conv_opt.rewrite.builder import Builder
from conv_opt.rewrite.editing import replace, retype

REWRITES = [name for name in PASSES if not name.startswith(("print-", "view-"))]
REWRITES += ["backprop-to-conv{target=tf}", "to-stablehlo{partial=true}"]
REWRITES += ["to-nchw", "to-nhwc", "lift-convs"] * 3


def forget_sizes(rng, module, op):
    shape = shape_of(op.results[0])
    vague = shape and rng.choice([None, [rng.choice([size, None]) for size in shape]])
    retype(op.results[0], with_shape(op.results[0], vague))


def outline(rng, module, op):
    callee = FuncOp(
        f"f{len(module.ops)}", (op.operand_types, op.result_types), visibility="private"
    )
    copy = op.clone()
    copy.operands = callee.args
    callee.body.block.add_ops([copy, ReturnOp(*copy.results)])
    module.body.block.add_op(callee)
    calls = [
        lambda: CallOp(callee.sym_name, op.operands, op.result_types),
        lambda: tf.PartitionedCallOp(*op.operands, f=callee.sym_name.data, type=op.result_types),
    ]
    replace(op, Builder(op).insert(rng.choice(calls)()).results)


def make_argument(rng, module, op):
    if isinstance(op, tf.ConstOp) and is_float(op.result):
        replace(op, [op.parent.insert_arg(op.result.type, len(op.parent.args))])


def also_return(rng, module, op):
    op.parent.last_op.operands = [*op.parent.last_op.operands, op.results[0]]


def odd_text(seed):
    rng = random.Random(seed)
    module = conv_opt.parse(network(seed, rng.randint(1, 6), rng.random() < 0.3))
    main = module.ops.first
    for _ in range(rng.randint(0, 6)):
        ops = [op for op in ops_of(main) if op.results and not isinstance(op, CallOp)]
        edit = rng.choice([forget_sizes] * 3 + [outline, make_argument, also_return])
        if ops:
            edit(rng, module, rng.choice(ops))
    main.update_function_type()
    text = conv_opt.to_text(module)
    edits = [
        (r"(?<=[\[ <])-?\d(?=[,\]>])", lambda: str(rng.randint(-2, 4))),
        (
            r'dense<("0x\w+"|[-\d\[].*?\.\d.*?)>',
            lambda: rng.choice(["dense<0.0>", "dense_resource<__elided__>"]),
        ),
        (r'"(NHWC|NCHW)"', lambda: rng.choice(['"NHWC"', '"NCHW"'])),
        (r'"tf\.(Relu|Tanh|Neg|Mul)"', lambda: '"tf.Unknown"'),
    ]
    pattern, replacement = rng.choice(edits)
    if rng.random() < 0.5 and (places := list(re.finditer(pattern, text))):
        start, end = rng.choice(places).span()
        text = text[:start] + replacement() + text[end:]
    return text


def compared_steps(seed):
    """Runs passes until three have changed the module. Returns how many were seen to be right."""
    rng, text = random.Random(seed), odd_text(seed)
    steps, count = 3, 0
    try:
        module = conv_opt.parse(text)
    except conv_opt.CompileError:
        return 0
    runs = not any("' op " in c.detail for c in conv_opt.compare(module, module))
    for step in parse_pipeline(",".join(rng.sample(REWRITES, k=len(REWRITES)))):
        before = module.clone()
        try:
            step.apply(new_context(), module)
        except conv_opt.CompileError:
            module = before
            continue
        if not runs and "Unknown" not in text and "elided" not in text:
            return 0  # It never made sense, and a pass may bring that to light.
        if (printed := conv_opt.to_text(module)) == conv_opt.to_text(before):
            continue
        module = conv_opt.parse(printed)
        for comparison in conv_opt.compare(before, module):
            assert comparison.verdict != "different", f"{step.name}: {comparison}"
            count += bool(comparison) or comparison.detail.startswith("agreeing")
        if (steps := steps - 1) == 0:
            break
    return count


@given(st.integers(0, 2**32))
def test_odd_modules(seed):
    """A module that cannot run is still put through the passes, but does not count."""
    assert any(compared_steps(seed + offset) for offset in range(12))


@settings(max_examples=settings().max_examples // 2)
@given(st.integers(0, 2**32))
def test_lossy_passes_leave_valid_modules(seed):
    rng = random.Random(seed)
    method = rng.choice(["ptq", "drq", "drq target-opset=UNIFORM_QUANTIZED", "weight_only"])
    options = f"{{enable-per-channel-quantization quantization-method={method}}}"
    try:
        module = conv_opt.parse(odd_text(seed))
        conv_opt.run_passes(module, rng.choice(["lift-convs", LIFT]))
    except conv_opt.CompileError:
        return
    for name in rng.sample([name for name in LOSSY if name != "quantize"], k=3):
        conv_opt.run_passes(module, name + options * name.endswith("composite-functions"))
    conv_opt.parse(conv_opt.to_text(module))
