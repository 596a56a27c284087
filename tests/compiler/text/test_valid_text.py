"""Booleans in hex, wide floats, quantized types and custom syntax, against MLIR 22's spelling."""

import shutil

import numpy as np
import pytest
from support.commands import LIT, run
from xdsl.dialects.builtin import IntegerType, Signedness, UnitAttr, f16, f32, i8

import conv_opt
from conv_opt.dialects.quant import UniformType

MLIR_OPT = shutil.which("mlir-opt-22")
BITS = [bool(byte >> bit & 1) for byte in range(1, 14) for bit in range(8)]
LISTED = f"dense<{str(BITS).lower()}> : tensor<104xi1>"

# fmt: off
SPELLINGS = [
    ('dense<"0x05"> : tensor<3xi1>', "dense<[true, false, true]> : tensor<3xi1>"),
    ('dense<"0x01"> : tensor<3xi1>', "dense<[true, false, false]> : tensor<3xi1>"),
    ('dense<"0xFF"> : tensor<20xi1>', "dense<true> : tensor<20xi1>"),
    ('dense<"0x00"> : tensor<20xi1>', "dense<false> : tensor<20xi1>"),
    ('dense<"0x0102030405060708090A0B0C0D"> : tensor<104xi1>', LISTED),
    ("0.5 : f80", "5.000000e-01 : f80"),
    ("-0.0 : f128", "-0.000000e+00 : f128"),
    ("0.1 : f128", "0.100000000000000005551115123125782702 : f128"),
    ("[0.1 : f80, -1.0e400 : f80]",
     "[0.100000000000000005551 : f80, 0xFFFF8000000000000000 : f80]"),
    ("123456789.0 : f128", "0x4019D6F3454000000000000000000000 : f128"),
    ("array<f80: 0.5, 2.0>", "array<f80: 5.000000e-01, 2.000000e+00>"),
    ("dense<[0.25, 2.0]> : tensor<2xf128>", "dense<[2.500000e-01, 2.000000e+00]> : tensor<2xf128>"),
    *((f"!quant.uniform<{given}>", f"!quant.uniform<{printed}>") for given, printed in [
        ("ui8<0:255>:f32, 0.5:3", "u8:f32, 5.000000e-01:3"),
        ("si8<-127:127>:f32, 0.5:0", "i8<-127:127>:f32, 5.000000e-01"),
        ("u4:bf16:1, {0.1:3, 123456789.0}", "u4:bf16:1, {1.000000e-01:3,0x419D6F3454000000}"),
        ("i8:f32:{0:1,1:2}, {{1.0,2.0:3},{3.0,4.0}}",
         "i8:f32:{0:1, 1:2}, {{1.000000e+00, 2.000000e+00:3}, {3.000000e+00, 4.000000e+00}}"),
        ("i8:f32:{}, {{1.0}}", "i8:f32:{}, {{1.000000e+00}}"),
        ("u8:f16:{0:1}, {0.1:200, 0.2}", "u8:f16:{0:1}, {9.997550e-02:-56, 1.999510e-01}"),
    ]),
]
# fmt: on


def holding(attribute):
    return f"module attributes {{x.a = {attribute}}} {{\n}}\n"


def reprinted(text):
    return conv_opt.to_text(conv_opt.parse(text))


@pytest.mark.parametrize("given, printed", SPELLINGS, ids=[given for given, _ in SPELLINGS])
def test_spelling(given, printed):
    assert reprinted(holding(given)) == reprinted(holding(printed)) == holding(printed)


@pytest.mark.skipif(MLIR_OPT is None, reason="needs mlir-opt-22")
def test_mlir_reads_our_output_as_it_reads_the_input():
    text = holding(f"[{', '.join(given for given, _ in SPELLINGS)}]")
    theirs, ours = (run(MLIR_OPT, input=each, check=True) for each in (text, reprinted(text)))
    assert ours.stdout == theirs.stdout


def test_a_byte_for_each_boolean_is_read():
    assert reprinted(holding(f'dense<"0x{bytes(BITS).hex()}"> : tensor<104xi1>')) == holding(LISTED)
    assert "dense<true>" in reprinted(holding('dense<"0x01"> : tensor<20xi1>'))


@pytest.mark.parametrize(
    "attribute, cause",
    [
        ('dense<"0x05"> : tensor<20xi1>', "20 booleans need 3 or 20"),
        ("1 : f80", "trailing dot"),
        ("!quant.uniform<i8:f32:{0:0}, {1.0}>", "positive block sizes"),
        ("!quant.uniform<i8:f32:{0:1}, {{1.0}, {1.0, 2.0}}>", "differ in length"),
        ("!quant.uniform<i8:f32:0, 1.0>", "a list of scales"),
        ("!quant.uniform<index:f32, 1.0>", "storage type"),
        ("#stablehlo.dot_algorithm<accumulation_type = f32>", "expected each of"),
    ],
)
def test_errors(attribute, cause):
    with pytest.raises(conv_opt.CompileError, match=cause):
        conv_opt.parse(holding(attribute))


def test_wide_floats_in_constants():
    text = """func.func @main() {
      %0 = arith.constant 0.5 : f80
      %1 = arith.constant dense<0.5> : tensor<2xf128>
      return
    }"""
    assert "arith.constant 5.000000e-01 : f80" in reprinted(reprinted(text))


@pytest.mark.parametrize(
    "body", ["u64:f32, 0.000000e+00", "i8:f32:0, {}", "f8E4M3FN<-3:3>:f32, -1.000000e+00"]
)
def test_quantized_types_that_mlir_refuses_are_carried(body):
    assert reprinted(text := holding(f"!quant.uniform<{body}>")) == text


def test_a_quantized_type_gives_its_parameters():
    text = holding("!quant.uniform<u8<1:255>:f16:{1:2}, {{0.5:200, 0.25}}>")
    type = conv_opt.parse(text).attributes["x.a"]
    unsigned = IntegerType(8, Signedness.UNSIGNED)
    assert (type.storage_type, type.is_signed, type.storage_range) == (unsigned, False, (1, 255))
    assert (type.scales, type.zero_points, type.scale_shape) == ((0.5, 0.25), (200, 0), (1, 2))
    assert (type.granularity, type.axis, type.blocks) == ("block", None, {1: 2})
    settings = {"blocks": {1: 2}, "storage": unsigned, "expressed": f16, "narrow_range": True}
    assert type == UniformType.of(np.array([[0.5, 0.25]]), [[200, 0]], **settings)


def test_quantized_types_from_python():
    whole, per_axis = UniformType.of(0.5, -1), UniformType.of([0.5, 2], axis=3, narrow_range=True)
    assert str(whole) == "!quant.uniform<i8:f32, 5.000000e-01:-1>"
    assert (whole.storage_type, whole.expressed_type, whole.granularity) == (i8, f32, "tensor")
    assert str(per_axis) == "!quant.uniform<i8<-127:127>:f32:3, {5.000000e-01,2.000000e+00}>"


@pytest.mark.parametrize(
    "settings",
    [
        {"scales": 0.0},
        {"scales": float("nan")},
        {"scales": [1.0, 2.0]},
        {"scales": [1.0], "axis": -1},
        {"scales": [1.0, 2.0], "zero_points": [0], "axis": 0},
        {"scales": 1.0, "zero_points": 0.5},
        {"scales": 1.0, "storage_range": (-200, 3)},
    ],
)
def test_bad_quantized_types_from_python(settings):
    with pytest.raises(ValueError):
        UniformType.of(**settings)


@pytest.mark.parametrize("dialect", ["stablehlo", "mhlo"])
@pytest.mark.parametrize("quote", ['"', ""])
def test_a_quantized_constant_keeps_its_type(dialect, quote):
    type = "tensor<2x!quant.uniform<i8:f32, 5.000000e-01>>"
    rest = f"() <{{value = dense<[3, -4]> : tensor<2xi8>}}> {{x.a}} : () -> {type}"
    text = f"""func.func @main() -> {type} {{
      %0 = {quote}{dialect}.constant{quote}{rest}
      return %0 : {type}
    }}"""
    assert f"= {dialect}.constant{rest}\n" in reprinted(reprinted(text))


def test_a_dot_algorithm_in_both_spellings():
    fields = (
        "<lhs_precision_type = tf32, rhs_precision_type = tf32, accumulation_type = f32, "
        "lhs_component_count = 1, rhs_component_count = 1, num_primitive_operations = 3, "
        "allow_imprecise_accumulation = false>"
    )
    text = """func.func @main(%a: tensor<2xf32>) {{
      %0 = stablehlo.dot_general %a, %a, contracting_dims = [0] x [0]{}
        : (tensor<2xf32>, tensor<2xf32>) -> tensor<f32>
      return
    }}"""
    custom = f", precision = [DEFAULT, DEFAULT], algorithm = {fields}"
    assert custom in reprinted(text.format(custom))
    generic = f" {{algorithm = #stablehlo.dot_algorithm{fields}}}"
    assert f"[0], algorithm = {fields} :" in reprinted(text.format(generic))


@pytest.mark.parametrize("name", ["stablehlo", "mhlo", "hlo_convolution"])
@pytest.mark.parametrize("marked", ["", "return", "."])
def test_custom_syntax_says_all_that_the_generic_form_does(name, marked):
    text = (LIT / "dialects" / f"{name}.mlir").read_text()
    for part in text.split("// -----"):
        if "expected-error" in part:
            continue
        module = conv_opt.parse(part)
        for op in module.walk():
            if marked and marked in op.name:
                op.attributes["x.mark"] = UnitAttr()
        again = conv_opt.parse(conv_opt.to_text(module))
        assert conv_opt.to_text(again, generic=True) == conv_opt.to_text(module, generic=True)


def test_constants_that_differ_only_in_their_numbers():
    rows = np.random.default_rng(0).integers(-9, 9, (4, 101), np.int32)
    numbers = [f'"0x{row.tobytes().hex().upper()}"' for row in rows]
    numbers += [str(rows[0].tolist()), "7", numbers[1].lower()]
    type = "tensor<101xi32>"
    lines = [f'"tf.Const"() <{{value = dense<{n}> : {type}}}> : () -> {type}' for n in numbers]
    found = [op.value.data.array() for op in conv_opt.parse("\n".join(lines)).ops]
    np.testing.assert_array_equal(found, [*rows, rows[0], np.full(101, 7), rows[1]])
