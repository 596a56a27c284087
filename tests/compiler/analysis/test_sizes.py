"""How far the size analysis follows a question."""

from support.functions import Function

from conv_opt.analysis import sizes
from conv_opt.dialects import tf


def sum_of_ones(length, additions):
    f = Function(0)
    total = ones = f.ints([1] * length)
    for _ in range(additions):
        total = f(tf.AddV2Op, total, ones)
    return total


def test_a_shape_is_followed_far():
    assert sizes.static_ints(sum_of_ones(5, 30)) == (31,) * 5


def test_a_long_vector_is_followed_through_a_few_ops(monkeypatch):
    """Keras unrolls a histogram into hundreds of additions, and each is asked about."""
    assert sizes.static_ints(sum_of_ones(256, 2)) == (3,) * 256
    total, asked, infer = sum_of_ones(256, 30), [], tf.AddV2Op.infer_ints
    monkeypatch.setattr(tf.AddV2Op, "infer_ints", lambda *a: asked.append(a) or infer(*a))
    sizes.static_ints(total)
    assert len(asked) == 2
