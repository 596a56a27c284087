"""tf ops in terms of simpler tf ops, written once for all targets: a module per family of ops.

A target says which ops are legal for it, and `driver` decomposes the others until all are.
"""
