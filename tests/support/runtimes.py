"""The real runtimes as a table, and a process to run them in, since one may abort."""

import multiprocessing
import os
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import numpy as np

import conv_opt
from conv_opt.dialects import tf
from support import onnx_files
from support.conditioning import Quirk, dropping_nan, reading_next_pixel, reading_spare_taps

TIMEOUT = 300


def tflite_file(module):
    return import_module("support.litert").exported(module)  # It needs optional packages.


def iree_text(module):
    return conv_opt.to_text(conv_opt.run_passes(module.clone(), "to-iree"))


def load_on_litert(resolver, model):
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    def run(*arrays):
        settings = {"num_threads": 1, "experimental_op_resolver_type": OpResolverType[resolver]}
        interpreter = Interpreter(model_content=model, **settings)
        inputs = list(zip(interpreter.get_input_details(), arrays, strict=True))
        for detail, array in inputs:
            interpreter.resize_tensor_input(detail["index"], array.shape, strict=True)
        interpreter.allocate_tensors()
        for _ in range(2):  # A buffer that the first run overwrites shows in the second.
            for detail, array in inputs:
                interpreter.set_tensor(detail["index"], array)
            interpreter.invoke()
        return [interpreter.get_tensor(out["index"]) for out in interpreter.get_output_details()]

    return run


def load_on_iree(text, input_type="stablehlo"):
    from iree import compiler, runtime

    flags = ["--iree-llvmcpu-target-cpu=host", "--mlir-disable-threading"]
    binary = compiler.compile_str(
        text, input_type=input_type, target_backends=["llvm-cpu"], extra_args=flags
    )
    module = runtime.load_vm_flatbuffer(binary, driver="local-sync")

    def run(*arrays):
        results = module["main"](*arrays)
        return [np.array(x) for x in (results if isinstance(results, tuple | list) else [results])]

    return run


class Runtime(NamedTuple):
    package: str
    convert: Callable
    """From a module to what the runtime reads. It raises CompileError to refuse."""
    load: Callable
    """From that to a function of arrays."""
    quirks: Sequence[Quirk] = ()
    """Only where the runtime's own kernel for the very same op treats NaN unlike TensorFlow's."""
    cost: int = 1
    """The quick test tries this many times fewer networks."""
    coarse: tuple[type, ...] = ()
    """The ops whose kernel here is only as exact as a number near 1."""


# LiteRT compares in a way that passes over NaN.
EXTREMES = ("tf.Maximum", "tf.Minimum", "tf.ClipByValue", "tf.Max", "tf.Min", "tf.MaxPool")
EXTREMES += ("tf.MaxPoolV2", "tf.MaxPool3D")
# Its own matrix product clamps to the range of float32, which makes the largest number of a NaN.
PRODUCTS = ("tf.Conv2D", "tf.Conv3D", "tf.DepthwiseConv2dNative")
# XNNPACK's clamps pass over NaN too. It leaves Conv3D to LiteRT.
CLAMPING = ("tf.Relu", "tf.Relu6", "tf.Exp", "tf.AvgPool", "tf.AvgPool3D", "tf.Conv3D")

RUNTIMES = {
    "xnnpack": Runtime(
        "ai_edge_litert",
        tflite_file,
        partial(load_on_litert, "AUTO"),
        reading_next_pixel("tf.ResizeBilinear")
        + reading_spare_taps("tf.Conv2D", "tf.DepthwiseConv2dNative")
        + dropping_nan(*EXTREMES, *CLAMPING),
    ),
    "builtin": Runtime(
        "ai_edge_litert",
        tflite_file,
        partial(load_on_litert, "BUILTIN_WITHOUT_DEFAULT_DELEGATES"),
        dropping_nan(*EXTREMES, *PRODUCTS) + dropping_nan(*PRODUCTS, on_results=True),
    ),
    "onnx": Runtime(
        "onnxruntime",
        onnx_files.exported,
        onnx_files.load,
        reading_next_pixel("tf.ResizeBilinear")
        + dropping_nan(*EXTREMES, "tf.ArgMax", "tf.ArgMin", "tf.Relu", "tf.Relu6"),
        coarse=(tf.SigmoidOp,),
    ),
    "iree": Runtime("iree.compiler", iree_text, load_on_iree, cost=6),
}


class Rejected(Exception):
    """The runtime gave an error, aborted or hung."""


def _serve(connection, log):
    os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), 2)
    while True:
        load, model, inputs = connection.recv()
        try:
            run = load(model)
            connection.send([run(*arguments) for arguments in inputs])
        except Exception as error:
            connection.send(Rejected(f"{type(error).__name__}: {str(error)[:1000]}"))


class Worker:
    """One process for many models, started anew when a runtime has ended it."""

    def __enter__(self):
        self.process, self.log = None, tempfile.NamedTemporaryFile()
        return self

    def __exit__(self, *error):
        self.stop()
        self.log.close()

    def start(self):
        context = multiprocessing.get_context("spawn")
        self.connection, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(theirs, self.log.name), daemon=True)
        self.process.start()
        theirs.close()

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.join()
            self.process = None

    def run(self, runtime, model, inputs):
        """The results for each list of arguments."""
        if not self.process:
            self.start()
        self.log.truncate(0)
        self.connection.send((runtime.load, model, inputs))
        try:
            if not self.connection.poll(TIMEOUT):
                raise TimeoutError
            answer = self.connection.recv()
        except (EOFError, OSError) as error:
            self.stop()
            fate = "hung" if isinstance(error, TimeoutError) else "aborted"
            last_words = Path(self.log.name).read_text(errors="replace")[-500:]
            raise Rejected(f"the process {fate}: {last_words}") from None
        if isinstance(answer, Rejected):
            raise answer
        return answer
