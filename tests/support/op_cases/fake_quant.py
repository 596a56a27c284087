"""The FakeQuant ops and their gradients."""

import numpy as np

from support.op_case import Operand
from support.op_cases.table import row

KINDS = ("Args", "Vars", "VarsPerChannel")
# In a symmetric range zero lies halfway between two levels, and the last bit decides.
RANGES = [(-3.0, 3.0), (-1.0, 1.0), (-0.7, 0.7), (0.0, 6.0), (-2.3, 5.1), (0.5, 4.0), (-5.0, -1.0)]


@row(" ".join(f"FakeQuantWithMinMax{k}{end}" for k in KINDS for end in ("", "Gradient")), ("f32",))
def _(d):
    shape = [*d.shape(0, 3), d.randint(1, 4)]
    tensors = [d.tensor(shape) for _ in range(1 + ("Gradient" in d.op))]
    levels = {"num_bits": d.choice([None, 2, 4, 8, 16]), "narrow_range": d.choice([None, True])}
    if "Args" in d.op:
        low, high = d.choice([(None, None), *RANGES])
        return d.case(*tensors, min=low, max=high, **levels)
    ranges = np.array([d.choice([(0, 0), *RANGES]) for _ in range(shape[-1])], np.float32)
    ends, kind = ranges.T if "Channel" in d.op else ranges[0], d.choice(["argument", "constant"])
    operands = (*tensors, *(Operand(np.array(end), kind) for end in ends))
    return d.case(*operands, elements=["f32"] * (3 if "Gradient" in d.op else 1), **levels)
