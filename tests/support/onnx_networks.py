"""Random ONNX graphs. ONNX Runtime tells each layer's shape. What it refuses is left out."""

import random

import numpy as np
from onnx import TensorProto, numpy_helper

from support.onnx_graphs import Graph, noise, on_onnxruntime

LAST, FIRST = 2**63 - 1, -(2**63)
NEWEST_OPSET = 24
LAYERS = []


def layer(function):
    LAYERS.append(function)
    return function


class Network(Graph):
    """`x` is the latest tensor, and `shape` its shape for the first sample."""

    def __init__(self, seed, layers=LAYERS, depth=5):
        self.random = random.Random(seed)
        self.pick, self.between = self.random.choice, self.random.randint
        super().__init__(self.between(9, NEWEST_OPSET))
        self.is_equal, rank = seed % 2, self.pick([3, 4, 4, 4, 4, 5])
        sizes = self.random.sample(range(4, 10), rank - 1)
        self.shape = (4,) * rank if self.is_equal else (self.between(1, 3), *sizes)
        dynamic = self.pick([[], [], [0], [0, *range(2, rank)]])
        declared = [f"n{a}" if a in dynamic else n for a, n in enumerate(self.shape)]
        self.x = self.input(noise(*self.shape, seed=seed), declared)
        self.seen, self.samples = {self.x: self.shape}, [self.arrays]
        if dynamic:
            other = [n + self.between(1, 3) * (a in dynamic) for a, n in enumerate(self.shape)]
            self.samples.append([noise(*other)])
        for _ in range(10 * depth):
            if len(self.seen) <= depth:
                self._try(self.pick(layers))
        self.proto = self.model(*{self.x: 0, self.pick(list(self.seen)[1:] or [self.x]): 0})

    def _try(self, add):
        nodes, weights = len(self.nodes), len(self.weights)
        y = add(self)
        values = [self._result(self.model(y), each) if y else None for each in self.samples]
        if any(v is None or not 2 <= v.ndim <= 5 or v.size > 20_000 for v in values):
            del self.nodes[nodes:], self.weights[weights:]
        else:
            self.x, self.shape, self.seen[y] = y, values[0].shape, values[0].shape

    @staticmethod
    def _result(model, arrays):
        try:
            value = on_onnxruntime(model, *arrays)[0]
        except Exception as error:
            if not type(error).__module__.startswith("onnxruntime"):
                raise
            return None
        return value if value.size and 1e-2 < np.abs(value).max() < 1e4 else None

    @property
    def rank(self):
        return len(self.shape)

    def flip(self):
        return self.between(0, 1)

    def size(self):
        return 4 if self.is_equal else self.between(1, 6)

    def noise(self, *shape):
        return noise(*shape, seed=self.between(0, 999))

    def axis(self, first=0):
        return self.between(first, self.rank - 1) - self.rank * (self.opset >= 11 and self.flip())

    def spatial(self, low, high):
        same = self.between(low, high)
        return [same if self.is_equal else self.between(low, high) for _ in self.shape[2:]]

    def window(self, dilates=True):
        kernel = self.spatial(1, 3)
        settings = {"kernel_shape": kernel, "strides": self.spatial(1, 3)}
        if self.between(0, 2) == 0:
            # ONNX Runtime pads by a negative amount where a step is longer than the window.
            settings["strides"] = list(map(min, kernel, settings["strides"]))
            return settings | {"auto_pad": self.pick(["SAME_UPPER", "SAME_LOWER", "VALID"])}
        settings["pads"] = [self.between(0, size - 1) for size in kernel * 2]
        return settings | ({"dilations": self.spatial(1, 2)} if dilates and self.flip() else {})

    def measured(self, axis):
        """A size, as PyTorch computes it."""
        size = self.Gather(self.Shape(self.x), axis)
        return self.since(13, "Unsqueeze", size, moved={"axes": [0]})

    def fits(self, settings):
        """ONNX Runtime rounds a negative number of windows towards zero."""
        pads, count = settings.get("pads", [0] * 6), self.rank - 2
        steps = settings.get("dilations", [1] * count)
        return count > 0 and all(
            n + pads[a] + pads[a + count] > (settings["kernel_shape"][a] - 1) * steps[a] * 2
            for a, n in enumerate(self.shape[2:])
        )


@layer
def convolution(g):
    channels, settings = g.shape[1], g.window()
    groups = g.pick([1, *(n for n in (2, channels) if channels % n == 0)])
    outputs, kind = groups * g.between(1, 2) if groups > 1 else g.size(), "Conv"
    sizes = (outputs, channels // groups)
    if not g.fits(settings):
        return None
    if g.between(0, 2) == 0:
        kind, sizes = "ConvTranspose", (channels, outputs // groups)
        if "auto_pad" not in settings:
            settings["output_padding"] = [g.between(0, step - 1) for step in settings["strides"]]
    weights = g.noise(*sizes, *settings["kernel_shape"]) / 3
    return g.node(kind, g.x, weights, *[g.noise(outputs)] * g.flip(), group=groups, **settings)


@layer
def pooling(g):
    is_max = g.flip()
    settings = g.window(dilates=g.opset >= (10 if is_max else 19))
    if not g.fits(settings):
        return None
    if g.opset >= 10 and "auto_pad" not in settings:
        settings["ceil_mode"] = g.flip()
    if not is_max and not (settings.get("ceil_mode") and "dilations" in settings):
        settings["count_include_pad"] = g.flip()
    return g.node("MaxPool" if is_max else "AveragePool", g.x, **settings)


@layer
def activation(g):
    alpha = {"alpha": g.pick([0.1, 1.0, 1.5])}
    if g.flip():
        return g.node(g.pick(["Elu", "Celu", "LeakyRelu", "HardSigmoid", "Selu"]), g.x, **alpha)
    kinds = "Relu Sigmoid Tanh Softplus Softsign HardSwish Mish Gelu Erf Abs Neg Sin Identity"
    return g.node(g.pick(kinds.split()), g.x)


@layer
def clipping(g):
    low, high = g.pick([(0.0, 6.0), (-1.0, 1.0), (0.0, 0.5), (-0.3, 6.0)])
    return g.since(11, "Clip", g.x, moved={"min": low, "max": high})


@layer
def arithmetic(g):
    sizes = [g.pick([1, n]) for n in g.shape[g.between(0, g.rank) :]]
    other = g.pick([g.noise(*sizes), *(y for y, shape in g.seen.items() if shape == g.shape)])
    operands = g.random.sample([g.x, other], 2)
    match g.between(0, 7):
        case 0:
            return g.PRelu(g.x, g.noise(*sizes))
        case 1:
            return g.Div(g.x, g.Add(g.Abs(other), 0.5))
        case 2:
            return g.Where(g.Greater(*operands), *operands)
    return g.node(g.pick(["Add", "Sub", "Mul", "Max", "Min", "Sum", "Mean"]), *operands)


@layer
def gate(g):
    pooled = g.node(g.pick(["GlobalAveragePool", "GlobalMaxPool"]), g.x)
    return g.Mul(g.x, g.Sigmoid(pooled) if g.flip() else g.Expand(pooled, g.Shape(g.x)))


@layer
def normalization(g):
    scale, offset, mean = (g.noise(g.shape[1]) for _ in range(3))
    match g.between(0, 4):
        case 0:
            return g.InstanceNormalization(g.x, scale, offset, epsilon=0.1)
        case 1:
            sizes = g.shape[(axis := g.axis(1)) :]
            return g.LayerNormalization(g.x, g.noise(*sizes), axis=axis, epsilon=0.1)
        case 2 if g.opset >= 21:
            return g.GroupNormalization(g.x, scale, offset, num_groups=2, epsilon=0.1)
        case 3:
            return g.LRN(g.x, size=3, alpha=0.5)
    return g.BatchNormalization(g.x, scale, offset, mean, np.abs(g.noise(g.shape[1])) + 0.5)


@layer
def softmax(g):
    return g.node(g.pick(["Softmax", "LogSoftmax"]), g.x, **g.pick([{}, {"axis": g.axis()}]))


@layer
def reduction(g):
    kind = "Reduce" + g.pick(["Mean", "Sum", "Max", "Min", "L1", "L2", "SumSquare", "LogSumExp"])
    axes = list({axis % g.rank: axis for axis in (g.axis(), g.axis())}.values())
    since = 13 if kind == "ReduceSum" else 18
    return g.since(since, kind, g.x, moved={"axes": axes}, keepdims=g.flip())


@layer
def along_an_axis(g):
    axis = g.axis()
    if g.flip():
        return g.CumSum(g.x, axis, exclusive=g.flip(), reverse=g.flip())
    order = {"largest": g.flip()} if g.opset >= 11 else {}
    count = {"k": [2] if g.opset >= 10 else 2}
    return g.since(10, "TopK", g.x, moved=count, axis=axis, outputs=2, **order)[0]


@layer
def transposition(g):
    return g.Transpose(g.x, perm=g.random.sample(range(g.rank), g.rank))


@layer
def reshaping(g):
    match g.between(0, 5):
        case 0:
            return g.Flatten(g.x, axis=g.axis(1))
        case 1:
            return g.Reshape(g.x, g.pick([[0, 0, -1], [0, -1, 2], [-1, g.shape[-1]], [0, 2, -1]]))
        case 2:
            return g.Reshape(g.x, g.Concat(g.measured(0), [-1], g.measured(g.rank - 1), axis=0))
        case 3:
            return g.since(13, "Unsqueeze", g.x, moved={"axes": [g.axis()]})
        case 4:
            return g.since(13, "Squeeze", g.x, moved={"axes": [g.axis()]})
    sizes = g.Concat(g.measured(0), [2, -1], *map(g.measured, range(2, g.rank)), axis=0)
    shuffled = g.Transpose(g.Reshape(g.x, sizes), perm=[0, 2, 1, *range(3, g.rank + 1)])
    return g.Reshape(shuffled, g.Shape(g.x))


@layer
def pixel_shuffle(g):
    mode = {"mode": g.pick(["DCR", "CRD"])} if g.opset >= 11 else {}
    return (
        g.DepthToSpace(g.x, blocksize=2, **mode) if g.flip() else g.SpaceToDepth(g.x, blocksize=2)
    )


@layer
def slicing(g):
    axis, step = g.axis(), g.pick([1, 1, 2, 3, -1, -2]) if g.opset >= 10 else 1
    start = g.pick([0, 1, 2, -1, -3, 100, -100, LAST, FIRST])
    end = g.pick([0, 3, -1, -2, 100, -100, LAST if step > 0 else FIRST])
    if g.opset >= 10 and g.between(0, 3) == 0:
        return g.Slice(g.x, [0], g.Div(g.measured(axis % g.rank), [2]), [axis])
    steps = {"steps": [step]} if g.opset >= 10 else {}
    return g.since(
        10, "Slice", g.x, moved={"starts": [start], "ends": [end], "axes": [axis]} | steps
    )


@layer
def splitting(g):
    axis = g.axis()
    if g.flip() and g.shape[axis] > 1:
        sizes = {"split": [1, g.shape[axis] - 1]}
        parts = g.since(13, "Split", g.x, moved=sizes, axis=axis, outputs=2)
    else:
        parts = g.Split(g.x, axis=axis, outputs=2, **{"num_outputs": 2} if g.opset >= 18 else {})
    return g.Concat(g.Tanh(parts[1]), parts[0], *[g.x] * g.flip(), axis=axis)


@layer
def padding(g):
    mode = g.pick(["constant", "reflect", "edge", *["wrap"] * (g.opset >= 19)])
    least = -1 if mode == "constant" else 0
    pads = [g.between(least, min(2, n - 1)) * g.flip() for n in g.shape * 2]
    return g.since(11, "Pad", g.x, moved={"pads": pads, "value": g.pick([0.0, 1.5])}, mode=mode)


@layer
def indexing(g):
    size = g.shape[axis := g.axis()]
    rng, least = np.random.default_rng(g.between(0, 999)), -size * (g.opset >= 11)
    match g.between(0, 4):
        case 0:
            return g.GatherElements(g.x, rng.integers(least, size, g.shape), axis=axis)
        case 1:
            return g.Tile(g.x, [g.between(1, 2) for _ in g.shape])
        case 2:
            return g.GatherND(g.x, rng.integers(0, min(g.shape[:2]), (2, 3, 2)))
        case 3:
            return g.ScatterND(g.x, [[0, g.shape[1] - 1]], g.noise(1, *g.shape[2:]))
    return g.Gather(g.x, rng.integers(least, size, g.pick([(), (3,), (2, 2)])), axis=axis)


@layer
def product(g):
    weights = g.noise(g.shape[-1], size := g.size()) / 2
    if g.rank == 2:
        flips, bias = g.flip(), g.noise(*g.pick([(size,), (1, size), (1,)]))
        scales = {key: g.pick([1.0, 0.5]) for key in ("alpha", "beta")}
        return g.Gemm(g.x, weights.T if flips else weights, bias, transB=flips, **scales)
    match g.between(0, 3):
        case 0:
            order = [*range(g.rank - 2), g.rank - 1, g.rank - 2]
            return g.MatMul(g.Tanh(g.x), g.Transpose(g.x, perm=order))
        case 1:
            return g.Einsum(g.x, weights, equation="...i,ij->...j")
        case 2:
            return g.MatMul(g.noise(*g.pick([(size,), ()]), g.shape[-2]), g.x)
    return g.MatMul(g.x, weights)


@layer
def resizing(g):
    if g.rank < 3 or min(g.shape[2:]) < 2:
        return None
    mode = g.pick(["nearest", "linear"])
    if g.opset < 11:
        return g.node(
            ["Upsample", "Resize"][g.opset - 9], g.x, [1.0, 1, *g.spatial(2, 3)], mode=mode
        )
    coordinates = g.pick(["half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"])
    settings = {
        "mode": g.pick([mode, mode, "cubic"]),
        "coordinate_transformation_mode": coordinates,
        "nearest_mode": g.pick(["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"]),
    }
    nothing = np.zeros(0) if g.opset < 13 else None
    if g.flip():
        sizes = g.Concat(g.measured(0), g.measured(1), g.spatial(1, 9), axis=0)
        return g.Resize(g.x, nothing, nothing, sizes, **settings)
    choices = [2, 3] if coordinates == "align_corners" else [0.5, 0.75, 1.5, 2, 3]
    return g.Resize(g.x, nothing, [1.0, 1, *(g.pick(choices) for _ in g.shape[2:])], **settings)


@layer
def sampling(g):
    mode = g.pick(["nearest", "linear" if g.opset >= 20 else "bilinear"])
    outside = g.pick(["zeros", "border", "reflection"])
    grid = g.noise(g.shape[0], *g.spatial(2, 4), g.rank - 2)
    return g.GridSample(g.x, grid, mode=mode, padding_mode=outside, align_corners=g.flip())


@layer
def recurrence(g):
    if g.rank != 3:
        return None
    kind, gates = g.pick([("LSTM", 4), ("GRU", 3), ("RNN", 1)])
    direction, size = g.pick(["forward", "reverse", "bidirectional"]), g.size()
    rows = (1 + (direction == "bidirectional"), gates * size)
    weights = (g.noise(*rows, g.shape[2]), g.noise(*rows, size), g.noise(rows[0], rows[1] * 2))
    settings = {"linear_before_reset": g.flip()} if kind == "GRU" else {}
    settings |= {"hidden_size": size, "direction": direction}
    return g.pick(g.node(kind, g.x, *(w / 3 for w in weights), outputs=2, **settings))


@layer
def branching(g):
    then, otherwise = (Graph(g.opset, f"{len(g.nodes)}{name}") for name in "ab")
    holds = g.Greater(g.ReduceMax(g.x, keepdims=0), g.pick([0.1, 50.0]))
    bodies = then.graph(then.Tanh(g.x)), otherwise.graph(otherwise.Mul(g.x, 2.0))
    return g.If(holds, then_branch=bodies[0], else_branch=bodies[1])


@layer
def positions(g):
    """Coordinates and constants that follow the sizes, as in detection heads."""
    size = g.Cast(g.Gather(g.Shape(g.x), g.rank - 1), to=TensorProto.FLOAT)
    half = numpy_helper.from_array(np.array([0.5], np.float32))
    return g.Add(
        g.x, g.Range(0.0, size, 1.0) if g.flip() else g.ConstantOfShape(g.Shape(g.x), value=half)
    )
