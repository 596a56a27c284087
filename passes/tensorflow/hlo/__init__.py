"""TensorFlow's passes between tf, mhlo and stablehlo."""
