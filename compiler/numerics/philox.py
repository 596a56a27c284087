"""The random bits of TensorFlow and XLA."""

from conv_opt.lazy import Array, np


def philox(key: int, low: int, high: int, blocks: int) -> Array:
    """Philox4x32-10 (Salmon et al., 2011): four words for each value of a 128-bit counter."""
    mask = np.uint64(0xFFFFFFFF)
    lows = np.uint64(low) + np.arange(blocks, dtype=np.uint64)
    highs = np.uint64(high) + (lows < np.uint64(low)).astype(np.uint64)
    a, b, c, d = lows & mask, lows >> 32, highs & mask, highs >> 32
    for turn in range(10):
        first = np.uint64((key + turn * 0x9E3779B9) % 2**32)
        second = np.uint64(((key >> 32) + turn * 0xBB67AE85) % 2**32)
        p, q = a * np.uint64(0xD2511F53), c * np.uint64(0xCD9E8D57)
        a, b, c, d = (q >> 32) ^ b ^ first, q & mask, (p >> 32) ^ d ^ second, p & mask
    return np.stack([a, b, c, d], -1).astype(np.uint32).ravel()
