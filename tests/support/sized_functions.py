"""Functions that compute with their own sizes."""


def function(arguments, *ops):
    """@main of `%a0`, `%a1`, ... Op n is (name, operands, result type[, attributes]) and gives
    `%n`. An operand is a value's name, or (literal, type) for a constant. The last is returned."""
    types = {f"%a{i}": f"tensor<{type}>" for i, type in enumerate(arguments)}
    head, lines = ", ".join(f"{name}: {type}" for name, type in types.items()), []
    for index, (name, operands, type, *attributes) in enumerate(ops):
        names = [o if isinstance(o, str) else f"%c{index}_{i}" for i, o in enumerate(operands)]
        for constant, operand in zip(names, operands, strict=True):
            if not isinstance(operand, str):
                types[constant] = tensor = f"tensor<{operand[1]}>"
                value = f"{{value = dense<{operand[0]}> : {tensor}}}"
                lines.append(f'{constant} = "tf.Const"() {value} : () -> {tensor}')
        types[last := f"%{index}"] = f"tensor<{type}>"
        signature = f"({', '.join(types[name] for name in names)}) -> {types[last]}"
        settings = f"{{{''.join(attributes)}}}"
        lines.append(f'{last} = "tf.{name}"({", ".join(names)}) {settings} : {signature}')
    body = "\n".join(lines)
    return f"func.func @main({head}) -> {types[last]} {{\n{body}\nreturn {last} : {types[last]}\n}}"


ZERO = (0, "i32")


def resize_area(source, target):
    op = ("ResizeArea", ["%a0", ([target, 4], "2xi32")], f"1x{target}x4x1xf32")
    return function([f"1x{source}x4x1xf32"], op)


DENSE = function(
    ["4x3xf32", "3x3xf32", "3xf32"],
    ("MatMul", ["%a0", "%a1"], "*xf32"),
    ("Reshape", ["%0", ([1, 2, 2, 3], "4xi32")], "*xf32"),
    ("BiasAdd", ["%1", "%a2"], "*xf32"),
)
