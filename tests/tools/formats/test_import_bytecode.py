"""conv-import reads binary StableHLO, and conv-opt reads what JAX prints."""

import subprocess
import sys

import numpy as np
import pytest

import conv_opt

jax = pytest.importorskip("jax", minversion="0.10")
jnp, lax = jax.numpy, jax.lax
X = np.random.default_rng(0).uniform(-0.9, 0.9, (4, 4)).astype(np.float32)


def conv_import(*words):
    program = "from conv_opt.tools.entry import conv_import; raise SystemExit(conv_import())"
    command = [sys.executable, "-c", program, *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True)


def layer(x):
    return jax.nn.gelu(jnp.square(x) @ X, approximate=False)


def exported():
    shape = jax.ShapeDtypeStruct(jax.export.symbolic_shape("b, 4"), np.float32)
    return jax.export.export(jax.jit(layer))(shape)


def bytecode():
    from jax._src.interpreters.mlir import module_to_bytecode

    return module_to_bytecode(jax.jit(layer).lower(X).compiler_ir())


@pytest.mark.parametrize(
    "serialize",
    [bytecode, lambda: exported().mlir_module_serialized, lambda: exported().serialize()],
    ids=["bytecode", "artifact", "export"],
)
def test_binary_forms(serialize, tmp_path):
    (path := tmp_path / "model.mlir").write_bytes(serialize())
    done = conv_import(path)
    assert done.returncode == 0, done.stderr
    (result,) = conv_opt.evaluate(conv_opt.parse(done.stdout), X)
    np.testing.assert_allclose(result, layer(X), atol=1e-5)


@pytest.mark.parametrize("serialize", [bytecode, lambda: exported().mlir_module_serialized])
def test_a_truncated_file_is_an_error(serialize, tmp_path):
    (path := tmp_path / "model.bc").write_bytes(serialize()[:200])
    done = conv_import(path, "-o", tmp_path / "out.mlir")
    assert done.returncode == 1 and "error: cannot import" in done.stderr
    assert not (tmp_path / "out.mlir").exists()


def test_a_shape_assertion_is_checked():
    with pytest.raises(conv_opt.CompileError, match="'b' = 0"):
        conv_opt.evaluate(conv_opt.parse(exported().mlir_module()), X[:0])


def special(x):
    names = "acos asin asinh atan atanh cosh sinh erf erfc erf_inv lgamma square"
    results = [getattr(lax, name)(x) for name in names.split()]
    return results, lax.acosh(x + 2), lax.erf_inv(x * 1e-12), lax.top_k(jnp.round(x), 3)


def rounding(x):
    return [lax.reduce_precision(x * k, e, 2) for k in (0.01, 30) for e in (3, 8)]


def loops(x):
    return lax.fori_loop(0, 3, lambda i, y: y + y.argmax(0), x), jnp.sort(x), x.sum()


@pytest.mark.parametrize("function", [special, rounding, loops])
def test_what_jax_prints(function):
    lowered = jax.jit(function).lower(X)
    for debuginfo in (False, True):
        module = conv_opt.parse(text := lowered.as_text(debug_info=debuginfo))
        assert conv_opt.to_text(module, debuginfo=debuginfo) == text
    expected = jax.tree.leaves(lowered.compile()(X))
    for got, want in zip(conv_opt.evaluate(module, X), expected, strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-4)
