"""Rewrites that merge neighbouring ops into a layer, for lifting, tfl and quantization."""
