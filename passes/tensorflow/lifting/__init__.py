"""The passes with which TensorFlow's quantizer lifts layers."""
