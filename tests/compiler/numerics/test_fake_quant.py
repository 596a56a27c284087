"""Nudging a range so that zero is one of its levels."""

import numpy as np
import pytest

from conv_opt.numerics.fake_quant import nudged


@pytest.mark.parametrize(
    ("given", "narrow_range", "ends", "zero_point"),
    [
        ((-0.1, 63.65), False, (0, 63.75), 0),
        ((-0.125, 63.625), False, (-0.25, 63.5), 1),
        ((-0.125, 63.375), True, (-0.25, 63.25), 2),
        ((1, 64.75), False, (0, 63.75), 0),
        ((-64.75, -1), False, (-63.75, 0), 255),
    ],
)
def test_a_range_moves_and_keeps_its_width(given, narrow_range, ends, zero_point):
    grid = nudged(*np.float32(given), 8, narrow_range)
    assert (grid.low, grid.high, grid.scale, grid.zero_point) == (*ends, 0.25, zero_point)
