"""Modules of any number of conv, bias, relu layers, in the shapes that could cost quadratic time.

Each has a function @main that takes one image.
"""

from collections.abc import Callable

IMAGE, FILTER, BIAS = "tensor<1x8x8x2xf32>", "tensor<1x1x2x2xf32>", "tensor<2xf32>"
UNARY = f"({IMAGE}) -> {IMAGE}"
PURE = "is_stateless = true"
MAX_REGION_DEPTH = 40
"""The reader takes little more."""


def constant(name: str, value: object, type: str) -> str:
    return f'%{name} = "tf.Const"() <{{value = dense<{value}> : {type}}}> : () -> {type}'


def filter_values(i: int) -> str:
    """Each its own, and near the identity, so that a long chain neither overflows nor dies."""
    return f"[[[[0.9, {(i + 1) * 1e-7:.7f}], [0.05, 0.9]]]]"


def layer(i: int, x: str, weights: str | None = None) -> list[str]:
    """Its result is `%y{i}`."""
    window = 'padding = "SAME", strides = [1, 1, 1, 1]'
    return [
        weights or constant(f"w{i}", filter_values(i), FILTER),
        constant(f"b{i}", f"[0.1{i}1, 0.1]", BIAS),
        f'%c{i} = "tf.Conv2D"({x}, %w{i}) <{{{window}}}> : ({IMAGE}, {FILTER}) -> {IMAGE}',
        f'%s{i} = "tf.BiasAdd"(%c{i}, %b{i}) : ({IMAGE}, {BIAS}) -> {IMAGE}',
        f'%y{i} = "tf.Relu"(%s{i}) : {UNARY}',
    ]


def function(head: str, lines: list[str], result: str, type: str = IMAGE, more: str = "") -> str:
    signature = f"func.func {head}(%x: {IMAGE}{more}) -> {type}"
    return "\n".join([signature + " {", *lines, f"return {result} : {type}", "}\n"])


def previous(i: int, stem: str = "y") -> str:
    return f"%{stem}{i - 1}" if i else "%x"


def long(layers: int) -> str:
    lines = [line for i in range(layers) for line in layer(i, previous(i))]
    return function("@main", lines, previous(layers))


def wide(layers: int) -> str:
    """All layers read one value, and one concat reads them all."""
    lines = [f'%r = "tf.Tanh"(%x) : {UNARY}', constant("axis", 3, "tensor<i32>")]
    lines += (line for i in range(layers) for line in layer(i, "%r"))
    parts, joined = "".join(f"%y{i}, " for i in range(layers)), f"tensor<1x8x8x{2 * layers}xf32>"
    types = f"({f'{IMAGE}, ' * layers}tensor<i32>) -> {joined}"
    return function(
        "@main", [*lines, f'%all = "tf.ConcatV2"({parts}%axis) : {types}'], "%all", joined
    )


def calls(layers: int) -> str:
    """Each layer's function calls the next."""
    functions = [function(f"private @f{layers}", [], "%x")]
    for i in range(layers):
        properties = f'config = "", config_proto = "", executor_type = "", f = @f{i + 1}'
        call = f'%rest = "tf.PartitionedCall"(%y{i}) <{{{properties}}}> : {UNARY}'
        functions.append(
            function(f"private @f{i}" if i else "@main", [*layer(i, "%x"), call], "%rest")
        )
    return "".join(functions)


def branches(layers: int) -> str:
    """Ten nests of branches in a row, or more if they would be too deep, with a layer a level."""
    lines = [
        constant("all", [0, 1, 2, 3], "tensor<4xi32>"),
        constant("zero", 0.0, "tensor<f32>"),
        f'%sum = "tf.Sum"(%x, %all) : ({IMAGE}, tensor<4xi32>) -> tensor<f32>',
        '%test = "tf.Greater"(%sum, %zero) : (tensor<f32>, tensor<f32>) -> tensor<i1>',
    ]
    depth, x = min(max(layers // 10, 1), MAX_REGION_DEPTH), "%x"
    for first in range(0, layers, depth):
        levels = range(first, min(first + depth, layers))
        for i in levels:
            lines += layer(i, x if i == first else previous(i))
            lines.append(f'%if{i} = "tf.IfRegion"(%test) <{{{PURE}}}> ({{')
        x = f"%y{levels[-1]}"
        for i in reversed(levels):
            lines += [
                f'"tf.Yield"({x}) : ({IMAGE}) -> ()',
                f'}}, {{ "tf.Yield"(%y{i}) : ({IMAGE}) -> () }}) : (tensor<i1>) -> {IMAGE}',
            ]
            x = f"%if{i}"
    return function("@main", lines, x)


def _read(i: int, handle: str) -> str:
    return f'%w{i} = "tf.ReadVariableOp"(%v{i}) : ({handle}) -> {FILTER}'


HANDLE = f"tensor<!tf_type.resource<{FILTER}>>"


def variables(layers: int) -> str:
    """Each filter is an argument that is read, and then written."""
    lines: list[str] = []
    for i in range(layers):
        lines += [
            *layer(i, previous(i), _read(i, HANDLE)),
            f'%n{i} = "tf.Neg"(%w{i}) : ({FILTER}) -> {FILTER}',
            f'"tf.AssignVariableOp"(%v{i}, %n{i}) : ({HANDLE}, {FILTER}) -> ()',
        ]
    handles = "".join(f", %v{i}: {HANDLE}" for i in range(layers))
    return function("@main", lines, previous(layers), more=handles)


def saved_model(layers: int) -> str:
    """Each filter is a global tensor."""
    tensors = [
        f'"tf_saved_model.global_tensor"() <{{is_mutable, sym_name = "v{i}", type = {FILTER}, '
        f"value = dense<{filter_values(i)}> : {FILTER}}}> : () -> ()\n"
        for i in range(layers)
    ]
    bound = (f", %v{i}: {HANDLE} {{tf_saved_model.bound_input = @v{i}}}" for i in range(layers))
    lines = [line for i in range(layers) for line in layer(i, previous(i), _read(i, HANDLE))]
    main = function("@main", lines, previous(layers), more="".join(bound))
    main = main.replace(" {\n", ' attributes {tf_saved_model.exported_names = ["main"]} {\n', 1)
    return f"module attributes {{tf_saved_model.semantics}} {{\n{''.join(tensors)}{main}}}"


def executor(layers: int) -> str:
    """A chain with each op in an island."""
    ops = [line.partition(" = ") for i in range(layers) for line in layer(i, previous(i))]
    islands = [f"{name}, {name}_done = tf_executor.island wraps {op}" for name, _, op in ops]
    fetch = f"tf_executor.fetch {previous(layers)} : {IMAGE}"
    return function("@main", ["%graph = tf_executor.graph {", *islands, fetch, "}"], "%graph")


GRAPHS: dict[str, Callable[[int], str]] = {
    graph.__name__: graph
    for graph in (long, wide, calls, branches, variables, saved_model, executor)
}
