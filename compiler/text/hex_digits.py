"""Bytes to and from MLIR's upper-case hex. On weights, NumPy is several times as fast as binascii.

Chunks keep the arrays of each step in the cache.
"""

from binascii import hexlify, unhexlify
from collections.abc import Iterator

from conv_opt.lazy import Array, np
from conv_opt.text.file_slice import Buffer, in_chunks, loaded

_MIN_FOR_NUMPY = 1 << 16
_SWAP_DIGITS = 0x1001
"""Times this, a 16-bit word has its lowest four bits in its highest four too."""


def decode(digits: Buffer) -> bytes:
    """The digits must have been checked."""
    if len(digits) < _MIN_FOR_NUMPY:
        return unhexlify(loaded(digits))
    return decode_to_array(digits).tobytes()


def decode_to_array(digits: Buffer) -> Array:
    """A new array of bytes."""
    result, start = np.empty(len(digits) // 2, np.uint8), 0
    for chunk in in_chunks(digits):
        characters = np.frombuffer(chunk, np.uint8)
        values = (characters > ord("9")).view(np.uint8)
        values *= 9
        values += characters
        values &= 15
        pairs = values.view("<u2")
        pairs *= _SWAP_DIGITS
        pairs >>= 8
        result[start : start + len(pairs)] = pairs
        start += len(pairs)
    return result


def encode(raw: bytes) -> Iterator[bytes | memoryview]:
    """The digits, in pieces."""
    if len(raw) < _MIN_FOR_NUMPY:
        yield hexlify(raw).upper()
        return
    for chunk in in_chunks(raw, _MIN_FOR_NUMPY * 2):
        pairs = np.frombuffer(chunk, np.uint8).astype("<u2")
        pairs *= _SWAP_DIGITS
        pairs >>= 4
        values = pairs.view(np.uint8)
        gaps = (values > 9).view(np.uint8)
        gaps *= ord("A") - ord("9") - 1
        values += gaps
        values += ord("0")
        yield values.data
