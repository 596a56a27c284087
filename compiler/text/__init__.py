"""Reading and printing MLIR text: the only code that touches xDSL's private names."""
