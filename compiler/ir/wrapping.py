"""Ops that print on one line with the only op that they hold."""

from collections.abc import Sequence
from typing import Self

from xdsl.ir import Operation, SSAValue

from conv_opt.ir.interfaces import Interface


class WrapperInterface(Interface):
    """%out, %done = tf_executor.island(%after) wraps "tf.Neg"(%x) : (tensor<f32>) -> tensor<f32>

    It has the results of the op that it wraps, and one more. A graph has such a line for each
    node, so the reader and the printer treat them as they treat generic ops.
    """

    @classmethod
    def wrapping(cls, op: Operation, operands: Sequence[SSAValue] = ()) -> Self:
        raise NotImplementedError

    def wrapped(self) -> Operation | None:
        """The op inside, if that one line says all that there is to say."""
        raise NotImplementedError
