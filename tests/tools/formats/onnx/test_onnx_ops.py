"""The places where the standard is easy to misread. Values that are written out follow its text."""

import numpy as np
import pytest
from onnx import TensorProto, defs, helper
from support import litert
from support.onnx_graphs import Graph, assert_converts, noise

import conv_opt

LAST, FIRST = 2**63 - 1, -(2**63)


def row(*values):
    return np.array(values, np.float32).reshape(1, 1, -1)


def result(kind, x, *inputs, opset=19, **attributes):
    g = Graph(opset)
    model = g.model(g.node(kind, g.input(x), *inputs, **attributes))
    return conv_opt.evaluate(conv_opt.load(model), x)[0].ravel().tolist()


def check(g, *outputs, **fields):
    return assert_converts(g.model(*outputs, **fields), g.arrays)


@pytest.mark.parametrize(
    ("auto_pad", "expected"),
    [("SAME_UPPER", [21, 32, 3]), ("SAME_LOWER", [10, 21, 32]), ("VALID", [21, 32])],
)
def test_auto_pad_puts_an_odd_amount_at_the_end_that_it_names(auto_pad, expected):
    assert result("Conv", row(1, 2, 3), row(1, 10), auto_pad=auto_pad) == expected


def test_ceil_mode_adds_a_window_unless_it_starts_in_the_padding():
    window = {"kernel_shape": [2], "strides": [2], "ceil_mode": 1}
    assert result("MaxPool", row(-1, -2, -3), **window) == [-1, -3]
    assert result("MaxPool", row(-1, -2, -3), pads=[1, 1], **window) == [-1, -2]


@pytest.mark.parametrize(("counts", "expected"), [(0, [9, 18, 24]), (1, [6, 18, 12])])
def test_an_average_never_counts_what_ceil_mode_adds(counts, expected):
    window = {"kernel_shape": [3], "strides": [2], "pads": [1, 1], "ceil_mode": 1}
    found = result("AveragePool", row(6, 12, 18, 24), count_include_pad=counts, **window)
    assert found == pytest.approx(expected)


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({"output_padding": [1]}, [1, 10, 102, 20, 200, 0]),
        ({"output_padding": [1], "pads": [1, 1]}, [10, 102, 20, 200]),
        ({"auto_pad": "SAME_UPPER"}, [1, 10, 102, 20]),
        ({"auto_pad": "SAME_LOWER"}, [10, 102, 20, 200]),
        ({"output_shape": [4]}, [10, 102, 20, 200]),
    ],
)
def test_a_transposed_convolution_crops_and_extends(attributes, expected):
    assert (
        result("ConvTranspose", row(1, 2), row(1, 10, 100), strides=[2], **attributes) == expected
    )


@pytest.mark.parametrize(
    ("coordinates", "size", "expected"),
    [
        ("half_pixel", 4, [0, 3, 9, 12]),
        ("asymmetric", 4, [0, 6, 12, 12]),
        ("align_corners", 4, [0, 4, 8, 12]),
        ("half_pixel", 1, [6]),
        ("pytorch_half_pixel", 1, [0]),
    ],
)
def test_the_coordinates_of_a_resize(coordinates, size, expected):
    settings = {"mode": "linear", "coordinate_transformation_mode": coordinates}
    found = result("Resize", row(0, 12)[None], None, None, [1, 1, 1, size], **settings)
    assert found == pytest.approx(expected)


@pytest.mark.parametrize(
    ("rounding", "expected"),
    [("round_prefer_floor", [1, 1, 2, 2]), ("round_prefer_ceil", [1, 2, 2, 2])],
)
def test_ties_between_nearest_pixels(rounding, expected):
    settings = {"nearest_mode": rounding, "coordinate_transformation_mode": "asymmetric"}
    assert result("Resize", row(1, 2)[None], None, [1.0, 1, 1, 2], **settings) == expected


def test_aligned_corners_with_a_fraction_are_only_certain_for_pytorch():
    g = Graph()
    settings = {"mode": "linear", "coordinate_transformation_mode": "align_corners"}
    y = g.Resize(g.input(noise(1, 2, 7, 9)), None, [1, 1, 0.5, 1.5], **settings)
    with pytest.raises(conv_opt.CompileError, match="runtimes differ"):
        conv_opt.load(g.model(y))
    check(g, y, producer_name="pytorch")


@pytest.mark.parametrize(("opset", "expected"), [(12, 1 / 8), (13, 1 / 2)])
def test_softmax_took_all_later_axes_before_opset_13(opset, expected):
    assert set(result("Softmax", np.zeros((1, 2, 4), "f"), axis=1, opset=opset)) == {expected}


@pytest.mark.parametrize(
    ("start", "end", "step", "expected"),
    [
        (-1, FIRST, -1, [4, 3, 2, 1]),
        (LAST, 0, -2, [4, 2]),
        (2, -1, -1, []),
        (-9, FIRST, -1, [1]),
        (3, FIRST, FIRST, [4]),
    ],
)
def test_negative_steps(start, end, step, expected):
    assert result("Slice", row(1, 2, 3, 4), [start], [end], [2], [step]) == expected


@pytest.mark.parametrize("steps", [3, 20])
@pytest.mark.parametrize(
    ("kind", "gates", "attributes"),
    [("LSTM", 4, {}), ("GRU", 3, {}), ("GRU", 3, {"linear_before_reset": 1})],
)
def test_the_order_of_gates(kind, gates, attributes, steps):
    g, rows = Graph(), (2, gates * 4)
    weights = (noise(*rows, 5) / 2, noise(*rows, 4) / 2, noise(2, gates * 8))
    rest = [np.array([steps, 1, 2], np.int32), noise(2, 3, 4)]
    rest += [noise(2, 3, 4, seed=1), noise(2, 12)] * (kind == "LSTM")
    settings = {"hidden_size": 4, "direction": "bidirectional", "outputs": gates - 1, **attributes}
    check(g, *g.node(kind, g.input(noise(steps, 3, 5)), *weights, *rest, **settings))


@pytest.mark.parametrize("overlap", [0.0, 0.25, 0.5])
def test_boxes_that_overlap_by_just_the_threshold_stay(overlap):
    g = Graph()
    boxes = np.array([[[0, 0, 2, 2], [0, 0, 1, 1], [5, 5, 6, 6], [2, 2, 0, 1], [7, 7, 8, 8]]], "f")
    scores = np.array([[[0.9, 0.8, 0.7, 0.6, 0.5], [0.1, 0.6, 0.7, 0.8, 0.9]]], "f")
    check(g, g.NonMaxSuppression(g.input(boxes), g.input(scores), [9], [overlap], [0.5]))


def test_integers_divide_towards_zero_in_all_64_bits():
    rng, g = np.random.default_rng(0), Graph()
    x, y = (rng.integers(FIRST, LAST, 500) >> rng.integers(0, 63, 500) for _ in range(2))
    x[:6], y[:6] = [LAST, FIRST, FIRST, LAST, -7, 7], [1, 1, 3, LAST, 2, -2]
    y[y == 0] = 1
    check(g, g.Div(g.input(x), g.input(y)))


def test_sizes_that_are_computed_from_dynamic_ones():
    g = Graph()
    x = g.input(noise(1, 2, 4, 6), [1, 2, "h", "w"])
    area = g.Mul(*(g.Gather(g.Shape(x), [axis]) for axis in (2, 3)))
    y = g.Reshape(x, g.Concat([4], g.Div(area, [2]), axis=0))
    assert_converts(g.model(y), g.arrays, [noise(1, 2, 6, 3)])


def test_gemm_takes_any_rank_in_the_newest_opset():
    a, b, c = noise(2, 3, 4), noise(5, 3), noise(5)
    found = result("Gemm", a, b, c, transA=1, transB=1, opset=defs.onnx_opset_version())
    np.testing.assert_allclose(found, (a.swapaxes(1, 2) @ b.T + c).ravel(), atol=1e-5)


def test_shape_arithmetic_folds():
    g = Graph()
    x = g.input(noise(2, 6, 4))
    half = g.Div(g.Gather(g.Shape(x), [1]), [2])
    file = check(g, g.Reshape(x, g.Concat([0], half, [-1], axis=0)))
    assert [name for name, _ in litert.operators(file)] == ["RESHAPE"]


def test_a_large_weight_that_is_expanded_and_then_added():
    g = Graph()
    tokens = g.Expand(noise(1, 1, 1100), [2, 3, 1100])
    check(g, g.Add(g.input(noise(2, 3, 1100)), tokens))


def if_node(g, condition, x, name=None):
    then, otherwise = Graph(prefix="a"), Graph(prefix="b")
    bodies = [b.graph(b.node(k, x, name=name)) for b, k in ((then, "Relu"), (otherwise, "Neg"))]
    return g.If(condition, then_branch=bodies[0], else_branch=bodies[1], name=name)


def test_a_branch_may_name_its_result_as_its_node_does():
    g = Graph()
    y = if_node(g, g.input(np.array(False)), g.input(noise(2, 3)), name="y")
    [found] = conv_opt.evaluate(conv_opt.load(g.model(y)), *g.arrays)
    np.testing.assert_array_equal(found, -g.arrays[1])


def test_a_file_allocates_before_its_sizes_are_known_behind_a_branch():
    g = Graph()
    y = if_node(g, g.input(np.array(True)), g.input(noise(1, 5), [1, "n"]))
    check(g, g.Pad(y, [0, 2, 0, 2], mode="reflect"))


def test_a_file_allocates_where_its_sizes_must_differ():
    g, any_size = Graph(), ["n", 2, "h", "w"]
    half = g.Conv(g.input(noise(1, 2, 4, 6), any_size), noise(2, 2, 2, 2), strides=[2, 2])
    check(g, g.Concat(half, g.input(noise(1, 2, 2, 3), any_size), axis=1))
    g = Graph()
    check(g, g.Squeeze(g.Conv(g.input(noise(1, 2, 1, 9), any_size), noise(2, 2, 1, 5)), [2]))


def test_scatter_has_an_older_name():
    assert result("Scatter", row(1, 2, 3), [[[2]]], row(7), axis=2, opset=9) == [1, 2, 7]


def test_a_loop_whose_state_grows():
    g, body = Graph(), Graph(prefix="b")
    _, goes_on = body.input(np.array(0)), body.input(np.array(True))
    state = body.input(noise(2), ["n"])
    graph = body.graph(body.Identity(goes_on), body.Concat(state, body.Tanh(state), axis=0))
    check(g, g.Loop(3, np.array(True), g.input(noise(2)), body=graph))


def test_functions_take_attributes_and_defaults():
    leaky = helper.make_node("LeakyRelu", ["a"], ["b"])
    leaky.attribute.add(name="alpha", ref_attr_name="slope", type=helper.AttributeProto.FLOAT)
    function = helper.make_function(
        "own", "Leak", ["a"], ["b"], [leaky], [helper.make_opsetid("", 17)]
    )
    function.attribute_proto.append(helper.make_attribute("slope", 0.5))
    g = Graph()
    y = g.Leak(g.Leak(g.input(row(-8, 8)), domain="own"), domain="own", slope=0.25)
    module = conv_opt.load(g.model(y, functions=[function]))
    assert conv_opt.evaluate(module, *g.arrays)[0].ravel().tolist() == [-1, 8]


def test_a_model_in_f16():
    g = Graph()
    x = g.Cast(g.input(noise(1, 3, 8, 8)), to=TensorProto.FLOAT16)
    weights, *vectors = (noise(*shape, dtype="f2") for shape in ((4, 3, 3, 3), (4,), (4,)))
    y = g.InstanceNormalization(g.Conv(x, weights, pads=[1] * 4), *vectors)
    assert_converts(g.model(g.Relu(y)), g.arrays, tolerance=5e-3)


@pytest.mark.parametrize(("groups", "offset_groups", "has_mask"), [(1, 1, False), (2, 3, True)])
def test_a_deformable_convolution(groups, offset_groups, has_mask):
    g, taps = Graph(22), 3 * 2 * offset_groups
    x = g.input(noise(2, 6, 7, 8), ["n", 6, 7, 8])
    offsets = g.input(noise(2, 2 * taps, 4, 7) * 2, ["n", 2 * taps, 4, 7])
    rest = [noise(4), g.input(noise(2, taps, 4, 7), ["n", taps, 4, 7])] if has_mask else []
    window = {"strides": [2, 1], "dilations": [1, 2], "pads": [2, 0, 1, 1]}
    weights = noise(4, 6 // groups, 3, 2)
    check(
        g,
        g.DeformConv(
            x, weights, offsets, *rest, group=groups, offset_group=offset_groups, **window
        ),
    )


def test_overlapping_patches_are_added():
    g = Graph(18)
    window = {"strides": [2, 1], "dilations": [1, 2], "pads": [2, 0, 1, 1]}
    check(g, g.Col2Im(g.input(noise(2, 3 * 6, 4 * 7)), [7, 8], [3, 2], **window))


@pytest.mark.parametrize("aligns", [0, 1])
@pytest.mark.parametrize("sizes", [(4, 5), (3, 4, 5)])
def test_an_affine_grid(sizes, aligns):
    g = Graph(20)
    theta = g.input(noise(2, len(sizes), len(sizes) + 1))
    check(g, g.AffineGrid(theta, [2, 3, *sizes], align_corners=aligns))


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_one_hot_counts_negative_indices_from_the_end(axis):
    g = Graph()
    check(g, g.OneHot(g.input(np.array([[0, 3, -1], [-4, 4, -5]])), 4, [-2.0, 7.0], axis=axis))


def test_a_norm_by_the_root_mean_square():
    g = Graph(23)
    check(g, g.RMSNormalization(g.input(noise(2, 3, 4)), noise(3, 4), axis=1, epsilon=0.5))
