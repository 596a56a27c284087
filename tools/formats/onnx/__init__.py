"""The ONNX format. Nodes are read as tf ops, and written from those of `--to-onnx`."""
