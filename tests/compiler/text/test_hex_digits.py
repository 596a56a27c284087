import random

import pytest

from conv_opt.text import hex_digits


@pytest.mark.parametrize("size", [0, 1, 255, 32768, 65536, 65537, 300_001])
def test_both_directions_agree_with_python(size):
    raw = random.Random(size).randbytes(size)
    digits = raw.hex().upper().encode()
    assert b"".join(hex_digits.encode(raw)) == digits
    assert hex_digits.decode(digits) == raw
    assert hex_digits.decode_to_array(memoryview(digits)).tobytes() == raw
