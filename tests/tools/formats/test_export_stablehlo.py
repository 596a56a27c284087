"""conv-export's portable artifacts and SavedModels."""

import importlib.util
import sys
from importlib.metadata import version

import numpy as np
import pytest
from packaging.version import Version
from support.commands import assert_fails, run

import conv_opt
from conv_opt.tools.convert import conv_export

TEXT = """func.func @scale(%x: tensor<?x3xf32> {tf._user_specified_name = "image"})
    -> (tensor<?x3xf32>, tensor<?xi32>) {
  %axis = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
  %0 = "tf.Square"(%x) : (tensor<?x3xf32>) -> tensor<?x3xf32>
  %1 = "tf.ArgMax"(%x, %axis) : (tensor<?x3xf32>, tensor<i32>) -> tensor<?xi32>
  return %0, %1 : tensor<?x3xf32>, tensor<?xi32>
}"""
WITH_CHLO = """func.func @main(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %0 = chlo.erf %x : tensor<2x3xf32> -> tensor<2x3xf32>
  return %0 : tensor<2x3xf32>
}"""
X = np.array([[1, -2, 0.5], [0, 0.25, 3]], np.float32)


def has_jaxlib():
    """Without importing it."""
    return importlib.util.find_spec("jaxlib") and Version(version("jaxlib")) >= Version("0.10")


def source(tmp_path, text):
    (path := tmp_path / "in.mlir").write_text(text)
    return str(path)


@pytest.mark.skipif(not has_jaxlib(), reason="needs the jax extra")
@pytest.mark.parametrize("text", [TEXT, WITH_CHLO])
def test_an_artifact_reads_back(tmp_path, text):
    """In processes of their own, as jaxlib and TensorFlow each bring their own MLIR."""
    done = run("conv-export", source(tmp_path, text), "-o", tmp_path / "out.mlirbc")
    assert done.returncode == 0, done.stderr
    assert b"StableHLO_v" in (tmp_path / "out.mlirbc").read_bytes()[:32]
    module = conv_opt.parse(run("conv-import", tmp_path / "out.mlirbc").stdout)
    assert "@main" in conv_opt.to_text(module)
    results = zip(*(conv_opt.evaluate(m, X) for m in (module, conv_opt.parse(text))), strict=True)
    for result, expected in results:
        np.testing.assert_allclose(result, expected, atol=1e-6)


SPOILING = """
import sys
from conv_opt.tools import entry
from conv_opt.tools.formats import stablehlo

to_text = stablehlo.to_text
stablehlo.to_text = lambda module: to_text(module).replace("multiply", sys.argv[-1].split(".")[0])
entry.conv_opt()
"""


@pytest.mark.skipif(not has_jaxlib(), reason="needs the jax extra")
def test_an_artifact_with_wrong_bytes_is_not_written(tmp_path):
    """The writer is made to put the op that the file is named after in place of the product."""
    command = sys.executable, "-c", SPOILING, source(tmp_path, TEXT), "--verify-numerics", "-o"
    assert run(*command, "multiply.mlirbc", cwd=tmp_path).returncode == 0
    assert_fails(run(*command, "add.mlirbc", cwd=tmp_path), "writing 'add.mlirbc' changed @scale")
    assert [path.name for path in tmp_path.glob("*.mlirbc")] == ["multiply.mlirbc"]


def test_a_saved_model_runs_and_replaces_only_its_like(tmp_path):
    tf = pytest.importorskip("tensorflow")
    target = tmp_path / "saved"
    for text, key in ((WITH_CHLO, "arg0"), (TEXT, "image")):
        assert conv_export([source(tmp_path, text), "--format=saved-model", "-o", str(target)]) == 0
        loaded = tf.saved_model.load(str(target))
        results = loaded.signatures["serving_default"](**{key: X})
        for index, expected in enumerate(conv_opt.evaluate(conv_opt.parse(text), X)):
            np.testing.assert_allclose(results[f"out{index}"], expected, atol=1e-6)
    assert {path.name for path in tmp_path.iterdir()} == {"in.mlir", "saved"}


def test_a_folder_with_other_files_stays(tmp_path):
    done = run("conv-export", source(tmp_path, TEXT), "--format=saved-model", "-o", tmp_path)
    assert_fails(done, "neither an empty folder nor a SavedModel")
    assert (tmp_path / "in.mlir").exists()


@pytest.mark.parametrize(
    ("format", "module", "extra"),
    [
        ("stablehlo", "jaxlib.mlir.dialects.stablehlo", "[jax]"),
        ("saved-model", "tensorflow", "[tensorflow]"),
    ],
)
def test_a_missing_extra_is_named(tmp_path, monkeypatch, capfd, format, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    words = [source(tmp_path, TEXT), f"--format={format}", "-o", str(tmp_path / "out")]
    assert conv_export(words) == 1
    assert extra in capfd.readouterr().err and not (tmp_path / "out").exists()


@pytest.mark.parametrize(("op", "version"), [("cosine", b"1.0.0"), ("tan", b"1.4.0")])
def test_a_saved_model_has_the_oldest_version_that_holds_its_ops(tmp_path, op, version):
    tf = pytest.importorskip("tensorflow")
    text = f"""func.func @main(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {{
      %0 = stablehlo.{op} %x : tensor<2x3xf32>
      return %0 : tensor<2x3xf32>
    }}"""
    target = tmp_path / "saved"
    assert conv_export([source(tmp_path, text), "--format=saved-model", f"-o={target}"]) == 0
    assert b"StableHLO_v" + version in (target / "saved_model.pb").read_bytes()
    result = tf.saved_model.load(str(target)).signatures["serving_default"](arg0=X)["out0"]
    np.testing.assert_allclose(result, np.tan(X) if op == "tan" else np.cos(X), atol=1e-6)
