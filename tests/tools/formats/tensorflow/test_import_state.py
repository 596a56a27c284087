"""conv-import on models that write variables, against TensorFlow over several calls."""

import numpy as np
import pytest
from support.importing import enlivened, imported, normal

import conv_opt
from conv_opt.ir.symbols import functions_of
from conv_opt.numerics.interpreter import Interpreter
from conv_opt.numerics.state import completed

tf = pytest.importorskip("tensorflow")
keras = pytest.importorskip("keras")

pytestmark = pytest.mark.filterwarnings("ignore")


def save(path, step, variables, *shapes):
    module = tf.Module()
    module.held = list(variables)
    traced = tf.function(step, autograph=False).get_concrete_function(*map(tf.TensorSpec, shapes))
    tf.saved_model.save(module, str(path), traced)
    return path


def state_of(text):
    """The name and the type of each variable argument."""
    main = functions_of(conv_opt.parse(text))["main"]
    named = zip(main.arg_attrs, main.function_type.inputs, strict=True)
    return {
        each.data["tf.resource_name"].data: str(type.element_type.subtypes.data[0])
        for each, type in named
        if "tf.resource_name" in each.data
    }


def assert_follows(text, step, shape):
    """Starts from the stored values, and hands the state from call to call."""
    module, state = conv_opt.parse(text), []
    assert all(conv_opt.compare(module, conv_opt.run_passes(module.clone(), "to-stablehlo")))
    main, run = functions_of(module)["main"], Interpreter(module).run
    for x in normal(3, *shape):
        results = run(main, completed(module, main, [x, *state], run), True)
        expected = tf.nest.flatten(step(tf.constant(x)))
        for result, wanted in zip(results, expected, strict=False):
            np.testing.assert_allclose(result, wanted, rtol=1e-4, atol=1e-5)
        state = results[len(expected) :]
    return state


def test_a_streaming_convolution(tmp_path):
    past = tf.Variable(normal(1, 2, 1, 3), name="past")
    kernel, calls = tf.Variable(normal(3, 1, 3, 4), name="kernel"), tf.Variable(5, name="calls")

    def step(x):
        window = tf.concat([past, x], 1)
        past.assign(window[:, -2:])
        calls.assign_add(1)
        with tf.name_scope("conv"):
            y = tf.nn.conv2d(window, kernel, 1, "VALID")
        return y, tf.nn.relu(y)

    path = save(tmp_path / "m", step, [past, kernel, calls], (1, 4, 1, 3))
    text = imported(path)
    assert state_of(text) == {"past": "tensor<1x2x1x3xf32>", "calls": "tensor<i32>"}
    assert "*x" not in text and "?x" not in text
    assert assert_follows(text, step, (1, 4, 1, 3))[1] == 8
    # A part keeps the updates that its later calls depend on, and no others.
    past.assign(normal(1, 2, 1, 3))
    assert list(state_of(text := imported(path, "--outputs=conv"))) == ["past"]
    assert_follows(text, lambda x: step(x)[0], (1, 4, 1, 3))


def test_a_training_step(tmp_path):
    layers = [keras.Input((5, 6, 2)), keras.layers.Conv2D(3, 2), keras.layers.Conv2D(2, 2)]
    model, optimizer = enlivened(keras.Sequential(layers)), keras.optimizers.SGD(0.1, 0.9)
    model.layers[0].trainable = False
    optimizer.build(model.trainable_variables)

    def step(x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(model(x)))
        optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
        return loss

    variables = [each.value for each in (*model.variables, *optimizer.variables)]
    text = imported(save(tmp_path / "m", step, variables, (2, 5, 6, 2)))
    # A kernel and a bias, the momentum of each, and the count of steps.
    assert len(state_of(text)) == 5
    assert_follows(text, step, (2, 5, 6, 2))


def test_writes_inside_a_loop_and_a_branch(tmp_path):
    total, scale = tf.Variable([1.0, 2.0], name="total"), tf.Variable(3.0, name="scale")

    def step(x):
        def turn(i):
            tf.cond(i > 0, lambda: total.assign_add(x * scale), lambda: total.assign(total / 2))
            return [i + 1]

        tf.while_loop(lambda i: i < 3, turn, [tf.constant(0)])
        return total * scale

    text = imported(save(tmp_path / "m", step, [total, scale], (2,)))
    assert list(state_of(text)) == ["total"]
    assert_follows(text, step, (2,))


def test_a_signature_without_results(tmp_path):
    total = tf.Variable([1.0, 2.0], name="total")

    def step(x):
        total.assign_add(x)
        return {}

    text = imported(save(tmp_path / "m", step, [total], (2,)))
    np.testing.assert_allclose(assert_follows(text, step, (2,))[0], total, rtol=1e-6)
