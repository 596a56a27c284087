"""The ONNX format. It needs no dialect: each node is translated to tf ops, and back."""
