"""Every command reads each format, and the output's suffix chooses what is written."""

import pytest
from support.commands import assert_fails, run

import conv_opt

TEXT = """func.func @main(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %0 = "tf.Tanh"(%x) : (tensor<?x3xf32>) -> tensor<?x3xf32>
  return %0 : tensor<?x3xf32>
}"""


@pytest.fixture
def model(tmp_path):
    (path := tmp_path / "model.mlir").write_text(TEXT)
    return path


def is_tflite(path):
    return path.read_bytes()[4:8] == b"TFL3"


def test_the_suffix_chooses_the_format_and_the_report_covers_its_lowering(model):
    done = run("conv-opt", model, "--report", "-o", out := model.with_suffix(".tflite"))
    assert done.returncode == 0 and is_tflite(out)
    assert "to-tflite" in done.stderr


def test_format_counts_for_more_than_the_suffix(model):
    run("conv-opt", model, "--format=tflite", "-o", out := model.with_suffix(".bin"), check=True)
    assert is_tflite(out)
    run("conv-opt", model, "--format=mlir", "-o", out := model.with_suffix(".tflite"), check=True)
    assert '"tf.Tanh"' in out.read_text()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [(["--format=tflit"], "unknown format 'tflit'"), (["-o", "out.keras"], "only read")],
)
def test_a_format_that_cannot_be_written_is_refused(model, flags, cause):
    assert_fails(run("conv-opt", model, *flags, cwd=model.parent), cause)
    assert list(model.parent.iterdir()) == [model]


def test_input_shape_applies_to_text(model):
    text = run("conv-opt", model, "--input-shape", "5,3", check=True).stdout
    assert "tensor<5x3xf32>" in text and "?" not in text
    assert "5x3" in run("conv-run", model, "--input-shape", "5,3", check=True).stdout


def test_another_format_never_replaces_the_input(model):
    assert_fails(run("conv-opt", model, "--format=tflite", "-o", model), "would replace the input")
    assert model.read_text() == TEXT


def test_saving_as_text_keeps_the_names_of_layers_and_adds_no_path(model):
    conv_opt.save(conv_opt.load(model), out := model.with_name("out.mlir"))
    assert model.name not in out.read_text()
    named = TEXT.replace("-> tensor<?x3xf32>\n", '-> tensor<?x3xf32> loc("squash")\n')
    conv_opt.save(conv_opt.parse(named), out)
    assert 'loc("squash")' in out.read_text()
