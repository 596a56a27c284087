"""LiteRT for Microcontrollers reads no versions of operators, and runs some ops wrongly.

A file with such an op gets an entry of metadata that makes that runtime refuse it.
"""

import struct

from xdsl.ir import Operation

from conv_opt.dialects import tfl
from conv_opt.dialects.quant.casts import uniform_type

REFUSAL = {"OfflineMemoryAllocation": struct.pack("<3i", 1, 0, 0)}
"""A memory plan of version 1 for no tensors. Only that runtime reads it, and finds it too short."""


def is_miscomputed(op: Operation) -> bool:
    if isinstance(op, tfl.DequantizeOp):
        # It takes the first scale for all channels.
        return (type := uniform_type(op.input)) is not None and len(set(type.scales)) > 1
    return False
