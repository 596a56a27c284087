"""Switching between NHWC and NCHW."""
