"""conv-run --compare across formats, --verify-numerics on the bytes, and the job from Python."""

import re
import runpy
import sys

import numpy as np
import pytest
from PIL import Image
from support.commands import EXAMPLES
from support.functions import Function
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Region

import conv_opt
from conv_opt.dialects import tf
from conv_opt.ir.names import set_port_names
from conv_opt.tools import console, convert, opt, run
from conv_opt.tools.formats import table

RNG = np.random.default_rng(0)
PIXELS = (RNG.random((24, 6, 5, 3)) * RNG.random((24, 1, 1, 3)) * 255).astype(np.uint8)
X = PIXELS.astype("f4") / 255


def classifier(seed=1):
    f, rng = Function(), np.random.default_rng(seed)
    weights = f.numbers(rng.normal(size=(3, 3, 3, 4)))
    x = f(tf.Conv2DOp, f.argument(1, 6, 5, 3), weights, strides=(1,) * 4, padding="SAME")
    rows = f.reshape(f(tf.ReluOp, x), (1, 120))
    return f.text(f(tf.MatMulOp, rows, f.numbers(rng.normal(size=(120, 7)))))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.mlir").write_text(classifier())
    np.savez("x.npz", images=X, labels=np.arange(24))


@pytest.fixture
def command(capfd):
    def call(tool, line, *more):
        status = tool.run([*line.split(), *more])
        return status, "".join(capfd.readouterr())

    return call


def quantize(options=""):
    return f"--quantize=calibration=x.npz effort=fast min-snr=0 {options}"


def decibels(text):
    return float(re.search(r"ratio (\S+) dB", text)[1])


def results_of(text):
    module = conv_opt.parse(text)
    return np.concatenate([conv_opt.evaluate(module, x[None])[0] for x in X])


@pytest.mark.parametrize("io", ["float", "int8", "uint8"])
def test_the_score_is_that_of_litert(io, command):
    litert = pytest.importorskip("ai_edge_litert.interpreter")
    assert command(opt, "m.mlir --verify-numerics -o q.tflite", quantize(f"io={io}"))[0] == 0
    status, text = command(run, "m.mlir --compare q.tflite --inputs x.npz")
    (interpreter := litert.Interpreter("q.tflite")).allocate_tensors()
    [first], [last], got = interpreter.get_input_details(), interpreter.get_output_details(), []
    for x in X:
        if io != "float":
            scale, zero_point = first["quantization"]
            x = np.clip(np.rint(x / scale) + zero_point, np.iinfo(io).min, np.iinfo(io).max)
        interpreter.set_tensor(first["index"], x[None].astype(first["dtype"]))
        interpreter.invoke()
        scale, zero_point = last["quantization"]
        got.append(
            (interpreter.get_tensor(last["index"])[0].astype("f4") - zero_point) * (scale or 1)
        )
    want = results_of(classifier())
    ratio = 10 * np.log10(((want - want.mean(0)) ** 2).sum() / ((got - want) ** 2).sum())
    assert status == 0 and decibels(text) == pytest.approx(ratio, abs=0.15)
    assert f"agrees on {(want.argmax(1) == np.argmax(got, 1)).sum()} of 24" in text


@pytest.mark.parametrize("target", ["q.onnx", "q.tflite", "--to-stablehlo"])
@pytest.mark.parametrize("io", ["uint8", "int8"])
def test_integer_ports_in_another_layout(target, io, command):
    command(opt, "m.mlir -o plain.mlir", quantize(f"io={io}"))
    expected = decibels(command(run, "m.mlir --compare plain.mlir --inputs x.npz")[1])
    job, name = (target, "q.mlir") if target.startswith("-") else ("", target)
    line = f"plain.mlir --to-nchw=signature=true {job} --verify-numerics -o {name}"
    assert command(opt, line)[0] == 0
    status, text = command(run, f"m.mlir --compare {name} --inputs x.npz")
    assert status == 0 and 25 < expected == pytest.approx(decibels(text), abs=0.5)
    np.save("nchw.npy", X.transpose(0, 3, 1, 2))
    status, text = command(run, f"{name} --compare m.mlir --inputs nchw.npy")
    assert status == 0 and decibels(text) == pytest.approx(expected, abs=0.5)
    assert "random inputs" in command(run, f"m.mlir --compare {name}")[1]
    assert "channels last" in command(run, f"{name} --inputs x.npz")[1]


def test_float_files_get_a_verdict(command, tmp_path):
    assert command(opt, "m.mlir --to-nchw=signature=true --verify-numerics -o m.onnx") == (0, "")
    assert command(opt, "m.mlir --verify-numerics -o m.tflite") == (0, "")
    assert "verified" in command(run, "m.onnx --compare m.tflite")[1]
    expected = 0, "@main: verified: on each of 24 runs\n"
    assert command(run, "m.tflite --compare m.onnx --inputs x.npz") == expected
    (tmp_path / "other.mlir").write_text(classifier(2))
    status, text = command(run, "other.mlir --compare m.onnx --inputs x.npz")
    assert status == 1 and "different" in text


def test_another_model_is_noise(command, tmp_path):
    (tmp_path / "other.mlir").write_text(classifier(2))
    command(opt, "other.mlir -o q.tflite", quantize())
    status, text = command(run, "m.mlir --compare q.tflite --inputs x.npz")
    assert status == 1 and "mostly noise" in text and decibels(text) < 0
    assert command(run, "m.mlir --compare q.tflite")[0] == 1


def test_a_file_with_a_fixed_batch_size(command):
    model, samples = str(EXAMPLES / "shapes.mlir"), np.load(EXAMPLES / "shapes_samples.npz")
    np.save("few.npy", samples["arg0"][:3])
    command(opt, "--input-shape=1,24,24,1 -o one.tflite", model)
    expected = 0, "@main: verified: on each of 3 runs\n"
    assert command(run, "--compare one.tflite --inputs few.npy", model) == expected


def test_no_function_is_passed_over(command, tmp_path):
    module = conv_opt.parse(classifier())
    (tmp_path / "two.mlir").write_text(
        str(module.ops.first) + str(module.ops.first).replace("@main", "@other")
    )
    command(opt, "m.mlir --quantize=mode=weights -o q.tflite")
    assert command(run, "m.mlir --compare q.tflite")[0] == 0
    status, text = command(run, "two.mlir --compare q.tflite")
    assert status == 1 and "@other: unchecked" in text


def test_ports_are_paired_by_name(command, tmp_path):
    for name, order in (("a.mlir", slice(None)), ("b.mlir", slice(None, None, -1))):
        f = Function()
        x, y = [f.argument(2, 3), f.argument(2, 3)][order]
        results = [f(tf.SubOp, x, y), f(tf.NegOp, x)][order]
        f.place.add_op(ReturnOp(*results))
        types = f.place.arg_types
        module = ModuleOp([FuncOp("main", (types, types), Region(f.place))])
        set_port_names(module.ops.first, ["x", "y"][order], ["d", "n"][order])
        conv_opt.save(module, tmp_path / name)
    assert command(run, "a.mlir --compare b.mlir")[0] == 0


def test_samples_with_nan_are_not_scored(command):
    command(opt, "m.mlir -o q.tflite", quantize())
    spoiled = np.concatenate([X[:1], X])
    spoiled[0, 0, 0, 0] = np.nan
    np.save("some.npy", spoiled)
    np.save("all.npy", spoiled[:1])
    clean = command(run, "m.mlir --compare q.tflite --inputs x.npz")[1]
    status, text = command(run, "m.mlir --compare q.tflite --inputs some.npy")
    assert status == 0 and clean in text and "left out 1 of 25 runs" in text
    status, text = command(run, "m.mlir --compare q.tflite --inputs all.npy")
    assert status == 1 and "nothing to score" in text


@pytest.mark.parametrize("name", ["m.mlir", "x.npz"])
def test_results_replace_no_input(name, tmp_path):
    before = (tmp_path / name).read_bytes()
    with pytest.raises(conv_opt.CompileError, match=f"-o would replace the input '{name}'"):
        run.run(["m.mlir", "--inputs", "x.npz", "-o", f"./{name}"])
    assert (tmp_path / name).read_bytes() == before


def test_a_model_does_not_replace_its_samples():
    with pytest.raises(conv_opt.CompileError, match=r"-o would replace the input 'x\.npz'"):
        opt.run(["m.mlir", quantize(), "-o", "x.npz"])


@pytest.mark.parametrize("line", ["{}", "m.mlir --inputs {}", "m.mlir --inputs {}.png"])
def test_a_name_that_the_system_refuses(line, command):
    status, text = command(run, line.format("a" * 300))
    assert status == 1 and "File name too long" in text


def test_a_missing_input_beside_an_old_output():
    with pytest.raises(conv_opt.CompileError, match="cannot read 'gone.onnx': No such file"):
        convert.conv_export(["gone.onnx", "-o", "m.mlir"])


def test_a_format_that_is_not_read_back_is_named(command, monkeypatch):
    monkeypatch.setattr(table, "write", lambda *arguments: None)
    text = command(opt, "m.mlir --verify-numerics --format=saved-model -o saved")[1]
    assert "warning: 'saved' is not verified" in text


def test_running_a_folder_of_images(command, tmp_path):
    (tmp_path / "photos").mkdir()
    for index, pixels in enumerate(PIXELS):
        Image.fromarray(pixels).save(f"photos/{index:02}.png")
    assert command(run, "m.mlir --inputs photos --pixels=0..1 -o y.npz") == (0, "")
    np.testing.assert_array_equal(np.load("y.npz")["out0"], results_of(classifier()))
    status, text = command(run, "m.mlir --inputs photos")
    assert status == 1 and "--pixels" in text


@pytest.mark.parametrize("name", ["out.tflite", "out.onnx"])
@pytest.mark.parametrize("passes", [(), (quantize("io=int8"),)])
def test_wrong_bytes_are_not_written(name, passes, command, tmp_path, monkeypatch):
    other = conv_opt.parse(classifier(2))
    if passes:
        conv_opt.quantize(other, X, effort="fast", io="int8", min_snr=0)
    conv_opt.save(other, wrong := tmp_path / f"wrong_{name}")
    (tmp_path / name).write_text("old")
    for data, cause in (wrong.read_bytes(), f"writing '{name}' changed"), (b"?", "cannot check"):

        def write(module, target, *_, data=data):
            (tmp_path / target).write_bytes(data)

        monkeypatch.setattr(table, "write", write)
        status, text = command(opt, f"m.mlir --verify-numerics -o {name}", *passes)
        assert status == 1 and cause in text
        assert (tmp_path / name).read_text() == "old"


def test_the_report_names_the_layers_of_the_source(command):
    samples = EXAMPLES / "shapes_samples.npz"
    options = f"--quantize=calibration={samples} effort=fast"
    text = command(opt, "--report -o q.mlir", str(EXAMPLES / "shapes.mlir"), options)[1]
    assert "tf.MatMul 'shapes/dense/MatMul'\n" in text and "at line" not in text


def test_progress_on_a_terminal(command, monkeypatch):
    monkeypatch.setattr(console, "is_terminal", lambda: True)
    text = command(opt, "m.mlir --verify-numerics -o q.tflite", quantize())[1]
    assert "reading m.mlir" in text and "writing q.tflite" in text
    assert "running quantize" in text and "running to-tflite" in text
    text = command(run, "m.mlir --compare q.tflite --inputs x.npz")[1]
    assert "reading q.tflite" in text and "comparing: run 1 of 24" in text


def test_the_public_names():
    assert {"load", "quantize", "save", "parse"} <= set(dir(conv_opt))
    assert "import_module" not in dir(conv_opt)
    with pytest.raises(conv_opt.CompileError, match="cannot load a dict: expected a path"):
        conv_opt.load({})


@pytest.mark.parametrize(
    "call",
    [
        lambda: conv_opt.quantize("m.mlir", X),
        lambda: conv_opt.save("m.mlir", "m.tflite"),
        lambda: conv_opt.evaluate("m.mlir", X),
        lambda: conv_opt.compare(conv_opt.load("m.mlir"), "m.mlir"),
    ],
)
def test_a_path_in_place_of_a_module(call):
    with pytest.raises(conv_opt.CompileError, match="got a str: read it with conv_opt.load"):
        call()


def test_input_shapes_from_python():
    module = conv_opt.load("m.mlir", input_shapes=[(-1, None, np.int64(5), 3)])
    assert conv_opt.to_text(module) == conv_opt.to_text(conv_opt.load("m.mlir"))
    for shapes in (1, 6, 5, 3), [(1, 6.0, 5, 3)], ["1,6,5,3"]:
        with pytest.raises(conv_opt.CompileError, match="needs a shape for each input"):
            conv_opt.load("m.mlir", input_shapes=shapes)


def test_the_keras_example(command, monkeypatch):
    pytest.importorskip("tensorflow")
    monkeypatch.setattr(sys, "argv", ["", "k.tflite"])
    left = runpy.run_path(str(EXAMPLES / "quantize_keras.py"))
    words = EXAMPLES / "shapes.mlir", "--inputs", EXAMPLES / "shapes_samples.npz"
    assert decibels(command(run, "--compare k.tflite", *map(str, words))[1]) > 25
    model, images = left["model"], left["images"][:2]
    model.layers[-1].name = "my layer"
    [got] = conv_opt.evaluate(conv_opt.load(model), images)
    np.testing.assert_allclose(got, model(images), atol=1e-4)
    assert model.layers[-1].name == "my layer"
