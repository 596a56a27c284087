"""The passes that every MLIR tool has, and shape inference."""
