"""The run time of a stride-2 transposed convolution, with inserted zeros and split into phases.

    python benchmarks/transposed_convolution.py

Both forms are lowered to StableHLO and run on the CPU by XLA and by IREE, if they are installed.
"""

import os
import time
from collections.abc import Callable
from statistics import median

import numpy as np
from measure import prepare

import conv_opt

SIZE, INPUTS, OUTPUTS, RUNS = 32, 128, 64, 21
FORMS = ("backprop-to-conv", "backprop-to-conv{target=tf}")

Runner = Callable[[], np.ndarray]


def layer(taps: int) -> str:
    weights = np.random.default_rng(0).normal(size=(taps, taps, OUTPUTS, INPUTS))
    shape = [1, 2 * SIZE, 2 * SIZE, OUTPUTS]
    g, w, y = (
        f"tensor<{'x'.join(map(str, sizes))}xf32>"
        for sizes in ([1, SIZE, SIZE, INPUTS], weights.shape, shape)
    )
    digits = weights.astype("<f4").tobytes().hex()
    return f"""func.func @main(%g: {g}) -> {y} {{
      %sizes = "tf.Const"() {{value = dense<{shape}> : tensor<4xi32>}} : () -> tensor<4xi32>
      %w = "tf.Const"() {{value = dense<"0x{digits}"> : {w}}} : () -> {w}
      %y = "tf.Conv2DBackpropInput"(%sizes, %w, %g) {{padding = "SAME", strides = [1, 2, 2, 1]}}
        : (tensor<4xi32>, {w}, {g}) -> {y}
      return %y : {y}
    }}"""


def on_xla(text: str, image: np.ndarray) -> Runner:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    import tensorflow as tf
    from tensorflow.compiler.tf2xla.python import xla

    @tf.function(jit_compile=True)
    def main(x):
        settings = {"Tout": [tf.float32], "Sout": [None], "function_list": [], "platforms": ["CPU"]}
        return xla.call_module([x], version=9, module=text, **settings)[0]

    argument = tf.constant(image)
    return lambda: main(argument).numpy()


def on_iree(text: str, image: np.ndarray) -> Runner:
    from iree import compiler, runtime

    binary = compiler.compile_str(
        text, target_backends=["llvm-cpu"], extra_args=["--iree-llvmcpu-target-cpu=host"]
    )
    module = runtime.load_vm_flatbuffer(binary, driver="local-task")
    return lambda: module.main(image).to_host()


def seconds(runner: Runner) -> float:
    start = time.perf_counter()
    runner()
    return time.perf_counter() - start


def row(name: str, back_end: Callable[[str, np.ndarray], Runner], taps: int) -> str:
    text = layer(taps)
    image = np.random.default_rng(1).normal(size=(1, SIZE, SIZE, INPUTS)).astype(np.float32)
    [expected] = conv_opt.evaluate(conv_opt.parse(text), image)
    modules = (conv_opt.run_passes(conv_opt.parse(text), f"{f},to-stablehlo") for f in FORMS)
    runners = [back_end(conv_opt.to_text(module), image) for module in modules]
    for runner in runners:
        np.testing.assert_allclose(runner(), expected, atol=1e-3)
    # They take turns, so that a slow spell hits both alike.
    rounds = [[seconds(runner) for runner in runners] for _ in range(RUNS)]
    zeros, phases = (1e3 * median(times) for times in zip(*rounds, strict=True))
    return f"| {name} | {taps}x{taps} | {zeros:.1f} / {phases:.1f} | {zeros / phases:.1f} |"


if __name__ == "__main__":
    prepare()
    print("| Back end | Filter | Milliseconds, zeros / phases | Speed-up |\n|---|---|---|---|")
    for title, compile_for in (("XLA", on_xla), ("IREE", on_iree)):
        try:
            for filter_size in (2, 3, 4):
                print(row(title, compile_for, filter_size), flush=True)
        except ImportError as error:
            print(f"{title} is skipped: {error}")
