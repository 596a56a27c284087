"""--to-linalg: from StableHLO to the dialects that the back ends of xDSL and MLIR start from."""
