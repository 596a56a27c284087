"""Files are read as LiteRT runs them, before and after they are raised to tf."""

import struct
from contextlib import suppress

import flatbuffers
import numpy as np
import pytest
from support.branching import branching_network
from support.commands import assert_fails, run
from support.int8_layers import quantized_layer
from support.op_cases import LONG, TABLE, cases
from support.random_networks import random_inputs, random_network

import conv_opt
from conv_opt.ir.names import port_names, signature_keys
from conv_opt.ir.symbols import all_functions
from conv_opt.passes.normalize.steps import RAISE_TFL
from conv_opt.passes.targets.tflite.builtins import KERNELS

schema = pytest.importorskip("ai_edge_litert.schema_py_generated")
litert = pytest.importorskip("support.litert")

RNG = np.random.default_rng(0)


@pytest.fixture
def load(tmp_path):
    def through_text(model):
        (path := tmp_path / "model.tflite").write_bytes(model)
        return conv_opt.parse(conv_opt.to_text(conv_opt.load(path)))

    return through_text


def raised(module):
    text = conv_opt.to_text(conv_opt.run_passes(module.clone(), [RAISE_TFL]))
    assert "tfl." not in text
    return conv_opt.parse(text)


def assert_read(load, model, *arrays, steps=0):
    """`steps` is how far integers may differ, as the kernels round in fixed point."""
    expected, module = litert.run(model, *arrays, xnnpack=False), load(model)
    litert.assert_agree(litert.run(litert.exported(module), *arrays, xnnpack=False), expected)
    for each in (module, raised(module)):
        found = conv_opt.evaluate(each, *arrays)
        if steps:
            assert np.abs(found[0].astype(int) - expected[0]).max() <= steps
        else:
            litert.assert_agree(found, expected)
    return module


# What we write


@pytest.mark.parametrize("seed", range(100 if LONG else 10))
@pytest.mark.parametrize(
    "network", [random_network, lambda seed: branching_network(seed, variables=False)]
)
def test_a_network_comes_back(load, network, seed):
    source = conv_opt.parse(network(seed))
    arrays = random_inputs(source, seed)["ordinary"]
    module = assert_read(load, litert.exported(source), *arrays)
    assert module.ops.first.function_type.inputs == source.ops.first.function_type.inputs


@pytest.mark.parametrize("op", sorted({op.name[3:] for op in KERNELS} & TABLE.keys()))
def test_a_builtin_comes_back(load, op):
    elements, done = [e for e in ("f32", "i32") if e in TABLE[op][0]] or TABLE[op][0][:1], 0
    for index, case in enumerate(cases(op, 30, elements)):
        try:
            model = litert.exported(case.text(("static", "batch")[index % 2]))
        except conv_opt.CompileError:
            continue
        litert.assert_agree(conv_opt.evaluate(raised(load(model)), *case.inputs), case.results)
        if (done := done + 1) == 2 and not LONG:
            break
    assert done


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("seed", range(100 if LONG else 12))
def test_integer_kernels_survive_raising(load, seed, dynamic):
    text, x = quantized_layer(seed, dynamic=dynamic)
    model = litert.exported(text)
    again = litert.exported(raised(load(model)))
    assert litert.operators(again) == litert.operators(model)
    np.testing.assert_array_equal(litert.run(again, x), litert.run(model, x))


def test_signatures_keep_their_keys_names_and_order(load):
    text = "".join(
        f"""func.func @{key}(%b: tensor<?x2xf32>, %a: tensor<f32>) -> (tensor<f32>, tensor<?x2xf32>)
            attributes {{tf.entry_function = {{inputs = "b,a", outputs = "z,y"}}}} {{
          %y = "tf.{op}"(%b, %a) : (tensor<?x2xf32>, tensor<f32>) -> tensor<?x2xf32>
          return %a, %y : tensor<f32>, tensor<?x2xf32>
        }}"""
        for key, op in (("encode", "Mul"), ("decode", "Sub"))
    )
    module = load(litert.exported(text))
    assert list(signature_keys(module).values()) == ["encode", "decode"]
    assert [port_names(f) for f in all_functions(module)] == [(["b", "a"], ["z", "y"])] * 2
    decode = litert.interpreter_of(litert.exported(module)).get_signature_runner("decode")
    assert decode(a=np.float32([1]), b=np.float32([[3, 5]]))["y"].tolist() == [[2, 4]]


def test_a_flex_op_is_raised(load):
    text = """func.func @main(%x: tensor<4xcomplex<f32>>) -> tensor<4xcomplex<f32>> {
      %y = "tf.FFT"(%x) : (tensor<4xcomplex<f32>>) -> tensor<4xcomplex<f32>>
      return %y : tensor<4xcomplex<f32>>
    }"""
    module = load(litert.exported(text, "to-tflite{flex=true}"))
    assert "FlexFFT" in conv_opt.to_text(module)
    assert "tf.FFT" in conv_opt.to_text(raised(module))


# What others write


class File:
    """Of one subgraph, whose input is its first tensor and whose output is its last."""

    def __init__(self):
        self.graph = schema.SubGraphT(tensors=[], operators=[], inputs=[0])
        self.model = schema.ModelT(
            version=3, operatorCodes=[], subgraphs=[self.graph], buffers=[schema.BufferT()]
        )

    def tensor(self, shape, dtype="float32", scale=None, zero=0, data=None, **fields):
        type = getattr(schema.TensorType, str(dtype).upper())
        name = f"t{len(self.graph.tensors)}"
        tensor = schema.TensorT(shape=list(shape), type=type, name=name, **fields)
        if scale is not None:
            tensor.quantization = schema.QuantizationParametersT(scale=[scale], zeroPoint=[zero])
        if data is not None:
            tensor.buffer = len(self.model.buffers)
            self.model.buffers.append(schema.BufferT(data=np.frombuffer(data.tobytes(), np.uint8)))
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def constant(self, array, *quantization):
        return self.tensor(array.shape, array.dtype, *quantization, data=array)

    def op(self, kind, inputs, output, table=None, custom=None, **options):
        code = getattr(schema.BuiltinOperator, kind)
        operator = schema.OperatorT(len(self.model.operatorCodes), inputs, [output])
        self.model.operatorCodes.append(schema.OperatorCodeT(min(code, 127), custom, 1, code))
        if table:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, table)
            operator.builtinOptions = getattr(schema, f"{table}T")(**options)
        self.graph.operators.append(operator)
        self.graph.outputs = [output]
        return output

    def bytes(self):
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())


def normal(*shape):
    return RNG.normal(size=shape).astype(np.float32)


X = 2 * normal(2, 4, 6, 3)
X[0, 0, 0] = 1e-8
STRIDES = {"strideW": 1, "strideH": 2}

FOREIGN = {
    "ADD_N": ([X, X], None, {}),
    "DEPTHWISE_CONV_2D": ([normal(1, 2, 3, 6), normal(6)], "DepthwiseConv2DOptions", STRIDES),
    "FULLY_CONNECTED": ([normal(5, 9)], "FullyConnectedOptions", {"fusedActivationFunction": 2}),
    "GELU": ([], "GeluOptions", {"approximate": True}),
    "HARD_SWISH": ([], None, {}),
    "L2_NORMALIZATION": ([], "L2NormOptions", {}),
    "LOCAL_RESPONSE_NORMALIZATION": (
        [],
        "LocalResponseNormalizationOptions",
        {"radius": 1, "bias": 2, "alpha": 0.5, "beta": 0.7},
    ),
    "MEAN": ([np.int32([1, -2])], None, {}),
    "PRELU": ([normal(1, 1, 3)], None, {}),
    "RELU_0_TO_1": ([], None, {}),
    "RELU_N1_TO_1": ([], None, {}),
    "RESHAPE": ([], "ReshapeOptions", {"newShape": [3, -1]}),
    "SOFTMAX": ([], "SoftmaxOptions", {"beta": 0.3}),
    "ZEROS_LIKE": ([], None, {}),
}


@pytest.mark.parametrize("kind", FOREIGN)
def test_a_builtin_of_other_converters_with_a_stale_shape(load, kind):
    file, (constants, table, options) = File(), FOREIGN[kind]
    inputs = [file.tensor(X.shape), *map(file.constant, constants)]
    file.op(kind, inputs, file.tensor([1, 1]), table, **options)
    assert_read(load, file.bytes(), X)


def test_an_op_is_located_at_the_name_of_its_result(tmp_path):
    (path := tmp_path / "model.tflite").write_bytes(unsigned_convolution().bytes())
    lines = run("conv-opt", path, "--to-nchw").stdout.splitlines()
    assert next(line for line in lines if "tf.Conv2D" in line).endswith('loc("t3")')


@pytest.mark.parametrize("table", [normal(4, 3), RNG.integers(-127, 127, (4, 3), np.int8)])
def test_an_embedding(load, table):
    file = File()
    inputs = [file.tensor([2], "int32"), file.constant(table, 0.5)]
    file.op("EMBEDDING_LOOKUP", inputs, file.tensor([2, 3]))
    assert_read(load, file.bytes(), np.int32([3, 1]))


@pytest.mark.parametrize("scale", [None, 0.25, 4.0])
def test_a_bias_counts_in_the_units_of_its_layers_sums(load, scale):
    file = File()
    x = file.tensor([1, 1, 2, 1], "int8", 0.5)
    filter = file.constant(np.int8([1, -2]).reshape(2, 1, 1, 1), 0.5)
    inputs = [x, filter, file.constant(np.int32([40, -60]), scale)]
    y = file.tensor([1, 1, 2, 2], "int8", 0.25)
    file.op("CONV_2D", inputs, y, "Conv2DOptions", strideW=1, strideH=1)
    assert_read(load, file.bytes(), np.int8([3, -4]).reshape(1, 1, 2, 1))


def unsigned_convolution():
    file = File()
    x = file.tensor([1, 4, 6, 3], "uint8", 0.1, 120)
    filter = file.constant(RNG.integers(0, 256, (5, 2, 2, 3), np.uint8), 0.01, 140)
    bias = file.constant(RNG.integers(-999, 999, 5, np.int32), 0.001)
    y = file.tensor([1, 2, 6, 5], "uint8", 0.2, 100)
    file.op("CONV_2D", [x, filter, bias], y, "Conv2DOptions", **STRIDES)
    return file


def test_an_old_file_in_uint8(load):
    x = RNG.integers(0, 256, (1, 4, 6, 3), np.uint8)
    module = assert_read(load, model := unsigned_convolution().bytes(), x, steps=1)
    [again], [expected] = litert.run(litert.exported(raised(module)), x), litert.run(model, x)
    assert np.abs(again.astype(int) - expected).max() <= 1


def test_a_composite_is_its_decomposition(load):
    file, inner = File(), File()
    file.op("STABLEHLO_COMPOSITE", [file.tensor([2])], file.tensor([2]))
    operator = file.graph.operators[0]
    operator.builtinOptions2Type = schema.BuiltinOptions2.StableHLOCompositeOptions
    operator.builtinOptions2 = schema.StableHLOCompositeOptionsT("my.negate", 1)
    inner.op("NEG", [inner.tensor([2])], inner.tensor([2]))
    inner.graph.operators[0].opcodeIndex = 1
    file.model.operatorCodes += inner.model.operatorCodes
    file.model.subgraphs.append(inner.graph)
    assert conv_opt.evaluate(load(file.bytes()), np.float32([1, -2]))[0].tolist() == [-1, 2]


def test_a_cast_takes_the_stored_integers(load):
    file = File()
    file.op("CAST", [file.tensor([2], "uint8", 0.5, 3)], file.tensor([2]))
    assert_read(load, file.bytes(), np.uint8([7, 200]))


def sparse_layer():
    """Rows of blocks of 1 by 2, in f16."""
    file, kind = File(), schema.SparseIndexVector
    levels = [
        schema.DimensionMetadataT(denseSize=3),
        schema.DimensionMetadataT(
            format=schema.DimensionType.SPARSE_CSR,
            arraySegmentsType=kind.Int32Vector,
            arraySegments=schema.Int32VectorT([0, 2, 2, 3]),
            arrayIndicesType=kind.Uint8Vector,
            arrayIndices=schema.Uint8VectorT([0, 2, 1]),
        ),
        schema.DimensionMetadataT(denseSize=2),
    ]
    x, sparsity = file.tensor([2, 6]), schema.SparsityParametersT([0, 1, 2], [1], levels)
    filter = file.tensor([3, 6], "float16", data=np.float16(normal(6)), sparsity=sparsity)
    filter = file.op("DENSIFY", [filter], file.tensor([3, 6], "float16"))
    filter = file.op("DEQUANTIZE", [filter], file.tensor([3, 6]))
    file.op("FULLY_CONNECTED", [x, filter, -1], file.tensor([2, 3]), "FullyConnectedOptions")
    return file


def test_sparse_weights_in_f16_stay_in_f16(load):
    module = assert_read(load, sparse_layer().bytes(), normal(2, 6))
    assert ("DEQUANTIZE", 3) in litert.operators(litert.exported(raised(module)))


def test_weights_behind_the_flatbuffer(load):
    file, weights = File(), normal(3)
    file.op("MUL", [file.tensor([3]), file.constant(weights)], file.tensor([3]))
    file.model.buffers[1] = schema.BufferT(offset=1024, size=12)
    model = file.bytes().ljust(1024, b"\0") + weights.tobytes()
    assert_read(load, model, normal(3))
    with pytest.raises(conv_opt.CompileError, match="cut off or damaged: it has data past its end"):
        load(model[:-1])


def test_the_transposed_convolution_of_mediapipe(load):
    file = File()
    inputs = [file.tensor(X.shape), file.constant(normal(5, 3, 2, 3)), file.constant(normal(5))]
    file.op("CUSTOM", inputs, file.tensor([2, 8, 6, 5]), custom="Convolution2DTransposeBias")
    file.graph.operators[0].customOptions = list(struct.pack("<3i", 1, 1, 2))
    expected = litert.run(file.bytes(), X)  # Only XNNPACK has it.
    litert.assert_agree(conv_opt.evaluate(raised(load(file.bytes())), X), expected)


# Bad input


def test_one_error_names_all_unknown_ops(tmp_path):
    file = File()
    for kind, custom in (("CUSTOM", "Warp"), ("CUSTOM", "Crop"), ("SVDF", None)):
        file.op(kind, [file.tensor([1])], file.tensor([1]), custom=custom)
    (path := tmp_path / "model.tflite").write_bytes(file.bytes())
    done = run("conv-opt", path)
    assert_fails(done, "does not know its builtin ops SVDF, nor its custom ops Crop, Warp")
    assert done.stderr.count("error:") == 1


def branches(depth, last):
    """Each subgraph calls the next one twice."""
    file = File()
    file.model.subgraphs = []
    for index in [*range(1, depth), last, None]:
        inner = File()
        x = inner.tensor([], "bool")
        inner.graph.outputs = [x]
        if index is not None:
            called = {"thenSubgraphIndex": index, "elseSubgraphIndex": index}
            inner.op("IF", [x, x], inner.tensor([], "bool"), "IfOptions", **called)
        file.model.operatorCodes += inner.model.operatorCodes
        file.model.subgraphs.append(inner.graph)
    return file


def changed(file, part, index, **fields):
    vars(getattr(file.graph, part)[index]).update(fields)
    return file


def rescaling_reshape():
    file = File()
    inputs = [file.tensor([2], "int8", 0.5), file.constant(np.int32([2, 1]))]
    file.op("RESHAPE", inputs, file.tensor([2, 1], "int8", 0.25))
    return file


BAD = {
    "subgraph 0 calls itself": lambda: branches(3, 0),
    "number 9 of 4 subgraphs": lambda: branches(3, 9),
    "nest over 32 deep": lambda: branches(40, 40),
    "would copy over": lambda: branches(30, 30),
    "changes its tensor's scale": rescaling_reshape,
    "number 7 of 4 tensors": lambda: changed(unsigned_convolution(), "operators", 0, outputs=[7]),
    "nothing gives 't1'": lambda: changed(unsigned_convolution(), "tensors", 1, buffer=0),
    "absurd": lambda: changed(unsigned_convolution(), "tensors", 0, shape=[2**30] * 4),
    "too little data": lambda: changed(unsigned_convolution(), "tensors", 2, shape=[6]),
    "200 times the file": lambda: changed(sparse_layer(), "tensors", 1, shape=[3, 2**30]),
    "indices do not fit": lambda: changed(sparse_layer(), "tensors", 1, shape=[3, 4]),
    "keeps a state": lambda: changed(unsigned_convolution(), "tensors", 2, isVariable=True),
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_file_is_named(load, cause):
    with pytest.raises(conv_opt.CompileError, match=cause):
        load(BAD[cause]().bytes())


def test_a_table_that_is_named_over_and_over(load):
    file = File()
    file.op("ADD_N", [file.tensor([1])] * 1000, file.tensor([1]))
    offsets = {}
    pack = file.graph.operators[0].Pack
    file.graph.operators[0].Pack = lambda b: offsets.get(b) or offsets.setdefault(b, pack(b))
    file.graph.operators *= 1000
    with pytest.raises(conv_opt.CompileError, match="repeats its parts"):
        load(file.bytes())


@pytest.mark.parametrize("seed", range(4))
def test_damage_gives_an_error_or_a_module(load, seed):
    files = unsigned_convolution(), sparse_layer(), branches(2, 2)
    model = files[seed].bytes() if seed < 3 else litert.exported(branching_network(1, 2, False))
    rng, refused = np.random.default_rng(seed), 0
    for trial in range(trials := 2000 if LONG else 100):
        damaged = bytearray(model[: rng.integers(8, len(model))] if trial % 10 == 0 else model)
        for place in rng.integers(len(damaged), size=rng.integers(1, 4)):
            damaged[place] = rng.choice([0, 1, 2, 127, 255, rng.integers(256)])
        try:
            module = load(damaged)
        except conv_opt.CompileError:
            refused += 1
            continue
        with suppress(conv_opt.CompileError):
            conv_opt.run_passes(module, [RAISE_TFL])
    assert 0 < refused < trials
