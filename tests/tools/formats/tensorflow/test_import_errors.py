"""What conv-import says before it needs TensorFlow, and when that is missing."""

import io
import sys
from contextlib import redirect_stderr

import pytest

from conv_opt import CompileError
from conv_opt.tools.convert import conv_import


def error_of(*words):
    with redirect_stderr(io.StringIO()) as said:
        try:
            assert conv_import(list(map(str, words))) == 1
        except CompileError as error:
            return str(error)
    return said.getvalue().partition(": ")[2].rstrip()


@pytest.fixture(autouse=True)
def without_tensorflow(monkeypatch, tmp_path):
    for name in ["tensorflow", *(name for name in sys.modules if name.startswith("tensorflow."))]:
        monkeypatch.setitem(sys.modules, name, None)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("name", "data"),
    [("m.keras", b"PK\x03\x04"), ("m.h5", b"\x89HDF\r\n\x1a\n"), ("m.pb", b"\n")]
    + [("saved_model.pb", b"\x08\x01")],
)
def test_it_says_how_to_install_tensorflow(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    assert error_of(name, "-o", "out.mlir") == (
        f"error: cannot import '{name}': this needs TensorFlow, which is not installed; "
        "install it with: pip install '.[tensorflow]' in conv-opt's source folder"
    )
    assert not (tmp_path / "out.mlir").exists()


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("m.keras", b"", "it is empty"),
        ("m.keras", b"<html>", "it is neither a zip archive nor HDF5"),
        ("m.h5", b"version https://git-lfs.github.com/spec/v1", "it is a Git LFS pointer"),
        ("m.pt", b"PK\x03\x04", "it is a PyTorch file"),
    ],
)
def test_other_files(tmp_path, name, data, cause):
    (tmp_path / name).write_bytes(data)
    assert f"'{name}': {cause}" in error_of(name)


def test_paths_and_flags(tmp_path):
    assert "cannot read 'm.pb': No such file" in error_of("m.pb")
    assert "a folder without a saved_model.pb" in error_of(".")
    assert "expected one input file, but got none" in error_of()
    (tmp_path / "m.pb").write_bytes(b"\n")
    assert "is for the format saved-model, but 'm.pb' is graph-def" in error_of(
        "m.pb", "--signature=s"
    )
    assert "-o would replace the input" in error_of("m.pb", "-o", "./m.pb")
    for shape in ("", "1,,3", "0,2", "-2,2", "1,a", "9" * 19):
        assert "does not fit --input-shape" in error_of("m.pb", f"--input-shape={shape}")


def test_help_needs_no_tensorflow(capfd):
    assert conv_import(["--help"]) == 0
    assert "--input-shape [NAME=]SIZES" in capfd.readouterr().out


@pytest.mark.parametrize("flag", ["--outputs=conv", "--signature=s"])
def test_bytecode_is_taken_whole(tmp_path, flag):
    (tmp_path / "m.bc").write_bytes(b"ML\xefR")
    assert (
        "'m.bc' is stablehlo" in (error := error_of("m.bc", flag)) and flag.split("=")[0] in error
    )
