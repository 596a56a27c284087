"""Lowering tf ops to StableHLO and MHLO."""
