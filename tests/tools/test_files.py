"""Files as people save them, and output that is never left half written."""

import os
import pty
import re
import resource
import signal
import subprocess

import pytest
from support.commands import EXAMPLES, assert_fails, run

import conv_opt
from conv_opt.tools import files

UNET = EXAMPLES / "unet.mlir"
TEXT = UNET.read_text()
VARIANTS = {
    "bom": TEXT.encode("utf-8-sig"),
    "crlf": TEXT.replace("\n", "\r\n").encode(),
    "cr": ("// a comment\n" + TEXT).replace("\n", "\r").encode(),
    "utf-16": TEXT.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a mark": TEXT.encode("utf-16-be"),
    "utf-32": TEXT.encode("utf-32"),
    "latin-1 comment": ("// réseau\n" + TEXT).encode("latin-1"),
    "tabs": TEXT.replace("  ", "\t").replace(" = ", "\t=\t").encode(),
    "rewrapped": re.sub(r" (?=[:<{]|->)", "\n      ", TEXT).replace(", ", ",\n").encode(),
    "one line": TEXT.replace("\n", " ").encode(),
    "trailing spaces": TEXT.replace("\n", "  \n\n").encode(),
    "no final newline": TEXT.rstrip().encode(),
    "lower-case hex": re.sub(r'"0x\w+"', lambda match: match[0].lower(), TEXT).encode(),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_variant_gives_the_clean_text(name):
    assert conv_opt.to_text(conv_opt.parse(VARIANTS[name])) == TEXT


@pytest.mark.parametrize("text", ["", "\ufeff", "// only a comment"])
def test_empty_file_is_an_empty_module(text):
    assert conv_opt.to_text(conv_opt.parse(text)) == "module {\n}\n"


def test_output_may_be_the_input_and_keeps_its_mode(tmp_path):
    path = tmp_path / "mon réseau.mlir"
    path.write_bytes(VARIANTS["crlf"])
    path.chmod(0o640)
    assert run("conv-opt", path, "-o", path).returncode == 0
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (TEXT.encode(), 0o640)


def test_output_through_a_symlink(tmp_path):
    link = tmp_path / "link.mlir"
    link.symlink_to("target.mlir")
    assert run("conv-opt", UNET, "-o", link).returncode == 0
    assert link.is_symlink() and (tmp_path / "target.mlir").read_text() == TEXT


def test_output_to_a_named_pipe_and_to_null(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with subprocess.Popen(["conv-opt", UNET, "-o", pipe]):
        assert pipe.read_text() == TEXT
    assert pipe.is_fifo()
    assert run("conv-opt", UNET, "-o", os.devnull).returncode == 0


def test_full_disk_keeps_the_old_file(tmp_path):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    (target := tmp_path / "old.mlir").write_text("old")
    done = run(
        "conv-opt",
        UNET,
        "-o",
        target,
        preexec_fn=limit_file_size,
        env={"PYTHONDONTWRITEBYTECODE": "1"},
    )
    assert_fails(done, "cannot write")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_interrupt_while_writing_keeps_the_old_file(tmp_path):
    (target := tmp_path / "old.mlir").write_text("old")
    with pytest.raises(KeyboardInterrupt), files.writing(str(target)) as stream:
        stream.write(b"new")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_interrupt_prints_no_traceback(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with subprocess.Popen(["conv-opt", pipe], stderr=subprocess.PIPE) as process, pipe.open("w"):
        process.send_signal(signal.SIGINT)
        assert (process.stderr.read(), process.wait()) == (b"", 130)


def test_closed_pipe_prints_nothing():
    reader, writer = os.pipe()
    os.close(reader)
    done = run("conv-opt", UNET, stdout=writer)
    os.close(writer)
    assert (done.stderr, done.returncode) == ("", 1)


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_colour_on_a_terminal(no_color, coloured):
    ours, theirs = pty.openpty()
    run("conv-opt", input="oops", stderr=theirs, env={"NO_COLOR": no_color, "TERM": "xterm"})
    shown = os.read(ours, 4096)
    os.close(ours), os.close(theirs)
    assert b"error:" in shown and (b"\x1b[" in shown) == coloured


@pytest.mark.parametrize("flags", [[], ["-split-input-file"]])
def test_a_file_large_enough_to_be_mapped_may_replace_itself(flags, tmp_path):
    weights = f'dense<"0x{"0123456789ABCDEF" * 1_100_000}"> : tensor<8800000xi8>'
    text = f"module attributes {{tf.weights = {weights}}} {{\n}}\n"
    (path := tmp_path / "large.mlir").write_text("// dropped\n" + text)
    assert run("conv-opt", path, *flags, "-o", path).returncode == 0
    assert path.read_text() == text
