"""Writes modules as .tflite files, and runs those on LiteRT's default interpreter."""

import numpy as np
import pytest
import tflite

import conv_opt
from conv_opt.tools.formats.tflite.writer import serialize

_BUILTINS = {number: name for name, number in vars(tflite.BuiltinOperator).items()}


def exported(module, job="to-tflite"):
    module = conv_opt.parse(module) if isinstance(module, str) else module.clone()
    return bytes(serialize(conv_opt.run_passes(module, job)))


def interpreter_of(model, xnnpack=True):
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    kernels = OpResolverType.AUTO if xnnpack else OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    return Interpreter(model_content=model, num_threads=1, experimental_op_resolver_type=kernels)


def run(model, *arrays, xnnpack=True):
    return invoke(interpreter_of(model, xnnpack), *arrays)


def invoke(interpreter, *arrays):
    interpreter.allocate_tensors()  # As applications do, before they know their sizes.
    inputs = interpreter.get_input_details()
    for detail, array in zip(inputs, arrays, strict=True):
        if tuple(detail["shape"]) != array.shape:
            interpreter.resize_tensor_input(detail["index"], array.shape, strict=True)
    interpreter.allocate_tensors()
    for detail, array in zip(inputs, arrays, strict=True):
        interpreter.set_tensor(detail["index"], array)
    interpreter.invoke()
    return [interpreter.get_tensor(detail["index"]) for detail in interpreter.get_output_details()]


def operators(model):
    """The name and the version of each operator in the first subgraph."""
    root = tflite.Model.GetRootAs(model)
    graph = root.Subgraphs(0)
    indices = (graph.Operators(i).OpcodeIndex() for i in range(graph.OperatorsLength()))
    codes = map(root.OperatorCodes, indices)
    return [(_BUILTINS[code.BuiltinCode()], code.Version()) for code in codes]


def metadata(model):
    root = tflite.Model.GetRootAs(model)
    entries = map(root.Metadata, range(root.MetadataLength()))
    return {e.Name().decode(): root.Buffers(e.Buffer()).DataAsNumpy().tobytes() for e in entries}


def run_on_micro(model, *arrays):
    """The first result on LiteRT for Microcontrollers, which raises RuntimeError to refuse."""
    runtime = pytest.importorskip("tflite_micro.python.tflite_micro.runtime")
    interpreter = runtime.Interpreter.from_bytes(model, arena_size=1 << 22)
    for index, array in enumerate(arrays):
        interpreter.set_input(array, index)
    interpreter.invoke()
    return interpreter.get_output(0)


def assert_agree(results, expected, tolerance=1e-4, context=""):
    assert [(a.shape, a.dtype) for a in results] == [(a.shape, a.dtype) for a in expected], context
    for result, wanted in zip(results, expected, strict=True):
        if wanted.dtype.kind in "iub":
            np.testing.assert_array_equal(result, wanted, context)
        else:
            scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
            np.testing.assert_allclose(
                result, wanted, tolerance, tolerance * scale, err_msg=context
            )
