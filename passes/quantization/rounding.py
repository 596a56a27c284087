"""Rounding weights so that a layer's results change least, rather than the weights themselves."""

from conv_opt.dialects.quant import arrays
from conv_opt.lazy import Array, np
from conv_opt.passes.quantization.parameters import Parameters
from conv_opt.passes.quantization.statistics import Moments

_CHUNK = 64
_DAMPING = 0.01
_SHRINKAGE = 0.1


def compensated(parameters: Parameters, moments: Moments) -> Array:
    """Weights on their grid, each rounded so that it makes up for the errors before it.

    Neighbouring pixels and channels are correlated, so one weight's error can be cancelled through
    others. With errors E and input rows X, this keeps |XE| small.
    """
    matrices, weights = parameters.matrices, parameters.weights
    assert matrices is not None
    groups, *_, outputs = matrices.places.shape
    scales = parameters.scales()
    steps = matrices.of(weights / scales).reshape(groups, -1, outputs)
    for index, block in enumerate(moments.blocks):
        if np.isfinite(products := moments.products(index)).all():
            steps[:, block] = _round_block(
                steps[:, block], products, moments.count, parameters.limit
            )
    return matrices.as_weights(steps, weights.shape) * scales


def _round_block(steps: Array, products: Array, rows: int, limit: int) -> Array:
    # The weights of the strongest inputs go last in the order, and so are rounded first.
    order = np.argsort(np.diagonal(products, 0, 1, 2).sum(axis=0), kind="stable")
    factor = _unit_cholesky(products.take(order, 1).take(order, 2), rows)
    rounded = np.empty_like(steps)
    rounded[:, order] = _round_backwards(steps[:, order], factor, limit)
    return rounded


def _unit_cholesky(products: Array, rows: int) -> Array:
    """L in L D L', with ones on its diagonal."""
    matrix, size = products.astype(np.float64), products.shape[1]
    diagonal = np.einsum("gii->gi", matrix)
    mean = diagonal.mean(axis=1, keepdims=True)
    # With few rows, many correlations are chance, and errors must not be traded on them.
    diagonal += _SHRINKAGE * size / rows * diagonal + _DAMPING * np.where(mean > 0, mean, 1)
    factor = np.linalg.cholesky(matrix)
    factor /= np.diagonal(factor, 0, 1, 2)[:, None, :].copy()
    return factor.astype(np.float32)


def _round_backwards(steps: Array, factor: Array, limit: int) -> Array:
    """Row k of L'E is its own error plus those of later rows, which are known by then."""
    errors = np.zeros_like(steps)
    for end in range(steps.shape[1], 0, -_CHUNK):
        start = max(end - _CHUNK, 0)
        targets = steps[:, start:end] + factor[:, end:, start:end].swapaxes(1, 2) @ errors[:, end:]
        for k in reversed(range(start, end)):
            nearby = factor[:, None, k + 1 : end, k] @ errors[:, k + 1 : end]
            rounded = np.rint(targets[:, k - start] + nearby[:, 0])
            errors[:, k] = steps[:, k] - np.minimum(np.maximum(rounded, -limit), limit)
    return np.rint(steps - errors)


def corrected_bias(parameters: Parameters, weights: Array, moments: Moments) -> Array:
    """The bias that cancels the mean error which rounding these weights gives."""
    matrices = parameters.matrices
    assert matrices is not None and parameters.bias is not None
    errors = arrays.rounded(weights, arrays.symmetric(parameters.scales())) - parameters.weights
    groups, *_, outputs = matrices.places.shape
    shift = moments.mean[:, None, :] @ matrices.of(errors).reshape(groups, -1, outputs)
    return (parameters.bias - np.nan_to_num(shift.ravel(), posinf=0, neginf=0)).astype(np.float32)
