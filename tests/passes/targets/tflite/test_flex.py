"""A Flex op holds the NodeDef that TensorFlow would have made."""

import pytest
from flatbuffers import flexbuffers

import conv_opt
from conv_opt.dialects import tfl
from conv_opt.tools.formats.tflite.writer import serialize

TEXT = f"""func.func @main(%x: tensor<1x4x4x2xf32>, %s: tensor<!tf_type.string>, %i: tensor<i64>) {{
  %0 = "tf.ConcatV2"(%x, %x, %i) {{device = "/CPU:0", _note = 1}}
    : (tensor<1x4x4x2xf32>, tensor<1x4x4x2xf32>, tensor<i64>) -> tensor<*xf32>
  %1:2 = "tf.MaxPoolWithArgmax"(%x) {{ksize = [1, 2, 2, 1], strides = [1, 300, 1, 1],
    padding = "SAME", include_batch_in_index = true}}
    : (tensor<1x4x4x2xf32>) -> (tensor<*xf32>, tensor<*xi32>)
  %2 = "tf.StaticRegexReplace"(%s) {{pattern = "{"a" * 300}", rewrite = ""}}
    : (tensor<!tf_type.string>) -> tensor<!tf_type.string>
  %3 = "tf.LRN"(%x) {{alpha = 0.25 : f32, depth_radius = -1}}
    : (tensor<1x4x4x2xf32>) -> tensor<*xf32>
  %4 = "tf.EnsureShape"(%x) {{shape = #tf_type.shape<1x?x4x2>}}
    : (tensor<1x4x4x2xf32>) -> tensor<*xf32>
  %5 = "tf.Print"(%i, %0, %1#1, %3, %4) : (tensor<i64>, tensor<*xf32>, tensor<*xi32>, tensor<*xf32>,
    tensor<*xf32>) -> tensor<i64>
  return
}}"""

EXPECTED = [
    {"N": "i: 2", "T": "type: DT_FLOAT", "Tidx": "type: DT_INT64"},
    {
        "T": "type: DT_FLOAT",
        "Targmax": "type: DT_INT32",
        "include_batch_in_index": "b: true",
        "ksize": "list { i: [1, 2, 2, 1] }",
        "strides": "list { i: [1, 300, 1, 1] }",
        "padding": 's: "SAME"',
    },
    {"pattern": f's: "{"a" * 300}"', "rewrite": 's: ""'},
    {"T": "type: DT_FLOAT", "alpha": "f: 0.25", "depth_radius": "i: -1"},
    {
        "T": "type: DT_FLOAT",
        "shape": "shape { dim { size: 1 } dim { size: -1 } dim { size: 4 } dim { size: 2 } }",
    },
    {"T": "type: DT_INT64", "U": "list { type: [DT_FLOAT, DT_INT32, DT_FLOAT, DT_FLOAT] }"},
]


def test_tensorflow_reads_the_node_defs():
    tf = pytest.importorskip("tensorflow")
    from google.protobuf import text_format

    module = conv_opt.run_passes(conv_opt.parse(TEXT), "quant-raise-flex-fallback")
    ops = [op for op in conv_opt.parse(conv_opt.to_text(module)).walk() if op.name == "tfl.custom"]
    for op, expected in zip(ops, EXPECTED, strict=True):
        name, message = flexbuffers.GetRoot(op.custom_option).AsVector
        node = tf.compat.v1.NodeDef.FromString(message.AsStringBytes)
        assert op.custom_code == f"Flex{name.AsString}" == f"Flex{node.op}"
        assert len(node.input) == len(op.operands)
        values = {k: text_format.Parse(v, tf.compat.v1.AttrValue()) for k, v in expected.items()}
        assert dict(node.attr) == values


def test_the_signatures_are_tensorflows():
    pytest.importorskip("tensorflow")
    from support.flex_signatures import SIGNATURES, table

    def by_op(text):
        rows = (line.split(":") for line in text.splitlines())
        return {name: signature for signature, names in rows for name in names.split()}

    ours, theirs = by_op(SIGNATURES.read_text()), by_op(table())
    assert {name: theirs.get(name) for name in ours} == ours


def test_only_what_has_no_builtin_becomes_a_flex_op():
    text = """func.func @main(%x: tensor<2x33x33xf32>) -> tensor<2xf32> {
      %0 = "tf.MatrixDeterminant"(%x) : (tensor<2x33x33xf32>) -> tensor<2xf32>
      %1 = "tf.Tanh"(%0) : (tensor<2xf32>) -> tensor<2xf32>
      return %1 : tensor<2xf32>
    }"""
    module = conv_opt.run_passes(conv_opt.parse(text), "to-tflite{flex=true}")
    assert [op.name for op in module.walk()][2:-1] == ["tfl.custom", "tfl.tanh"]
    assert all(conv_opt.compare(conv_opt.parse(text), module))
    (custom,) = (op for op in module.walk() if isinstance(op, tfl.CustomOp))
    data = bytes(serialize(module))
    assert b"FlexMatrixDeterminant" in data and custom.custom_option in data
