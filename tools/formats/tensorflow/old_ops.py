"""Ops of old GraphDefs that a graph of today's version may not hold."""

from typing import Any

from conv_opt.tools.formats.tensorflow.nodes import add_constant

_RENAMED = {
    "BatchCholesky": "Cholesky",
    "BatchMatrixBandPart": "MatrixBandPart",
    "BatchMatrixDeterminant": "MatrixDeterminant",
    "BatchMatrixDiag": "MatrixDiag",
    "BatchMatrixDiagPart": "MatrixDiagPart",
    "BatchMatrixInverse": "MatrixInverse",
    "BatchMatrixSetDiag": "MatrixSetDiag",
    "BatchMatrixSolve": "MatrixSolve",
}


def upgrade(graph: Any) -> None:
    """Edits the GraphDef in place. Every node keeps its name and its results."""
    for node in list(graph.node):
        node.op = _RENAMED.get(node.op, node.op)
        if node.op == "BatchNormWithGlobalNormalization":
            _expand_batch_norm(graph, node)
        elif node.op == "TopK":
            node.op = "TopKV2"
            k = add_constant(graph.node, f"{node.name}/_k", node.attr["k"].i, "int32")
            node.input.insert(1, k)
            del node.attr["k"]


def _expand_batch_norm(graph: Any, node: Any) -> None:
    """Norm(x, mean, variance, beta, gamma)
    =>    (x - mean) * (Rsqrt(variance + epsilon) * gamma) + beta
    """
    x, mean, variance, beta, gamma, *controls = node.input
    dtype = node.attr["T"].type

    def add(op: str, *inputs: str) -> str:
        new = graph.node.add(name=f"{node.name}/_{len(graph.node)}", op=op, input=inputs)
        new.attr["T"].type = dtype
        return new.name

    epsilon = add_constant(
        graph.node, f"{node.name}/_epsilon", node.attr["variance_epsilon"].f, dtype
    )
    scale = add("Rsqrt", add("AddV2", variance, epsilon))
    if node.attr["scale_after_normalization"].b:
        scale = add("Mul", scale, gamma)
    node.input[:] = [add("Mul", add("Sub", x, mean), scale), beta, *controls]
    node.op = "AddV2"
    del node.attr["variance_epsilon"], node.attr["scale_after_normalization"]
