"""The `stablehlo` dialect, its older counterpart `mhlo`, and JAX's `chlo` and `sdy`."""
