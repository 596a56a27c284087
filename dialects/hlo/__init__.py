"""The `stablehlo` dialect, and its older counterpart `mhlo` for the convolution family."""
