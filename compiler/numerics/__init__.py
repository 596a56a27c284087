"""NumPy kernels, the interpreter, and the comparison of two modules' results."""
