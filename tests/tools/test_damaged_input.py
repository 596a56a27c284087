"""Files that change while we run, and .npz files that cannot be read."""

import io
import os
import subprocess
import zipfile

import numpy as np
import pytest
from support.commands import assert_fails, run
from xdsl.dialects.builtin import TensorType, f32

from conv_opt import CompileError, parse, to_text
from conv_opt.context import new_context
from conv_opt.numerics.datasets import Input
from conv_opt.text.parser import parse_source
from conv_opt.text.source import Source
from conv_opt.tools import arrays, files

WORDS = 2_200_000
TYPE = f"tensor<{2 * WORDS}xi16>"


def large_module(word):
    return f'module attributes {{x.a = dense<"0x{word * WORDS}"> : {TYPE}}} {{\n}}\n'.encode()


def print_while(change, path):
    """The change comes while the output waits for room in a pipe."""
    path.write_bytes(large_module("11112222"))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(["conv-opt", path], **pipes) as process:
        start = process.stdout.read(10)
        change()
        return start + process.stdout.read(), process.stderr.read().decode(), process.wait()


@pytest.mark.parametrize("word", ["", "EEEEFFFF"], ids=["truncated", "overwritten"])
def test_a_large_input_that_changes_is_an_error(tmp_path, word):
    path = tmp_path / "large.mlir"

    def change():
        before = path.stat()
        path.write_bytes(large_module(word))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    output, errors, status = print_while(change, path)
    assert status == 1 and "large.mlir': it changed" in errors
    assert output.count(b"EEEE") == 0


def test_a_large_input_may_be_replaced(tmp_path):
    path, other = tmp_path / "large.mlir", tmp_path / "other.mlir"
    other.touch()
    output, errors, status = print_while(lambda: other.replace(path), path)
    assert (output == large_module("11112222"), errors, status) == (True, "", 0)


def test_text_on_disk_reads_as_text_in_memory(tmp_path, monkeypatch):
    """With constants that begin and end around the edges of the chunks."""
    monkeypatch.setattr(files, "_MIN_LEFT_ON_DISK", 0)
    rng, path = np.random.default_rng(0), tmp_path / "edges.mlir"
    for size in range(2040, 2056):
        digits = rng.bytes(size).hex().upper()
        path.write_text(f"""\ufeff{" " * (size + 2015)}module attributes {{
          x.a = dense<"0x{digits}"> : tensor<{size}xi8>,
          x.b = dense<"0x{"07" * size}"> : tensor<{size}xi8>,
          x.c = dense<"0x{"07" * size}08"> : tensor<{size + 1}xi8>,
          x.d = dense<"0x{digits}"> : tensor<{8 * size}xi1>, x.e = "0x{digits}",
          x.f = dense_resource<blob> : tensor<{size}xi8>}} {{}}
          {{-# dialect_resources: {{builtin: {{blob: "0x01000000{digits}"}}}} #-}}""")
        source = Source(files.read_text(str(path)), "edges.mlir")
        on_disk, in_memory = parse_source(source, new_context()), parse(path.read_bytes())
        assert len(source.cuts) == 6 and on_disk.attributes["x.a"] == in_memory.attributes["x.a"]
        assert (to_text(on_disk) == to_text(in_memory)) is True


@pytest.mark.parametrize("growth", [-50, 0, 50])
def test_a_change_during_the_read_is_an_error(tmp_path, monkeypatch, growth):
    path, fstat, changes = tmp_path / "busy.mlir", os.fstat, [b"\n" * (100 + growth)]
    path.write_bytes(b" " * 100)
    os.utime(path, (0, 0))

    def fstat_then_change(descriptor):
        status = fstat(descriptor)
        if changes:
            path.write_bytes(changes.pop())
        return status

    monkeypatch.setattr(os, "fstat", fstat_then_change)
    with pytest.raises(CompileError, match=r"busy\.mlir': it changed"):
        files.read_bytes(str(path))


def archive(compression=zipfile.ZIP_STORED):
    member, buffer = io.BytesIO(), io.BytesIO()
    np.save(member, np.ones(2, np.float32))
    with zipfile.ZipFile(buffer, "w", compression) as stream:
        stream.writestr("arg0.npy", member.getvalue())
    return bytearray(buffer.getvalue())


def test_an_encrypted_npz(tmp_path):
    data = archive()
    data[6] |= 1
    data[data.index(b"PK\1\2") + 8] |= 1
    (tmp_path / "in.npz").write_bytes(data)
    (tmp_path / "m.mlir").write_text("func.func @main(%x: tensor<2xf32>) { return }")
    done = run("conv-run", "m.mlir", "--inputs", "in.npz", cwd=tmp_path)
    assert_fails(done, "cannot read 'in.npz': it is encrypted")


@pytest.mark.parametrize(
    "compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA]
)
def test_any_damaged_byte_of_an_npz_is_harmless_or_an_error(tmp_path, compression):
    path, whole = tmp_path / "in.npz", archive(compression)
    for index in range(len(whole)):
        path.write_bytes(whole[:index] + bytes([whole[index] ^ 0x55]) + whole[index + 1 :])
        try:
            [(array,)] = arrays.read_inputs(str(path), [Input("x", TensorType(f32, [2]))]).runs()
        except CompileError as error:
            assert "in.npz" in str(error)
        else:
            assert array.tolist() == [1, 1]
