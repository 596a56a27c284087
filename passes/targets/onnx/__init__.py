"""--to-onnx: tf ops become the nodes of an ONNX graph."""
