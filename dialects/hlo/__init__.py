"""The `stablehlo` dialect, and its older twin `mhlo` for the convolution family."""
