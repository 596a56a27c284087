"""Images."""

from math import prod

from support.op_case import FLOATS
from support.op_cases.table import ANY, REAL, row


@row("ResizeBilinearGrad ResizeNearestNeighborGrad", FLOATS)
def _(d):
    batch, source, channels = d.size(1, 2), d.each(2, 1, 6), d.randint(1, 3)
    shape = [batch, *d.each(2, 1, 9), channels]
    mode = d.choice([{}, {"align_corners": True}, {"half_pixel_centers": True}])
    if "Nearest" in d.op:
        return d.case(d.tensor(shape), d.ints(source, "i32"), **mode)
    return d.case(d.tensor(shape, "f32"), d.tensor([batch, *source, channels]), **mode)


@row("ResizeBilinear ResizeBicubic ResizeArea ResizeNearestNeighbor", (*FLOATS, "i32", "ui8"))
def _(d):
    images = d.tensor([d.size(1, 2), *d.each(2, 1, 6), d.randint(1, 3)])
    modes = [{}, {"align_corners": True}] + [{"half_pixel_centers": True}] * ("Area" not in d.op)
    result = d.element if "Nearest" in d.op else "f32"
    return d.case(images, d.ints(d.each(2, 1, 9), "i32"), elements=[result], **d.choice(modes))


@row("DepthToSpace SpaceToDepth", ANY)
def _(d):
    block, format = d.randint(2, 3), d.choice([None, "NHWC", "NCHW"])
    space, depth = (1, block**2) if d.op == "DepthToSpace" else (block, 1)
    n, h, w, c = d.size(1, 2), space * d.size(1, 2), space * d.size(1, 3), depth * d.size(1, 2)
    shape = [n, c, h, w] if format == "NCHW" else [n, h, w, c]
    return d.case(d.tensor(shape), block_size=block, data_format=format)


@row("SpaceToBatchND BatchToSpaceND", REAL)
def _(d):
    block = d.each(d.randint(1, 2), 1, 3)
    batch, blocks, rest = d.size(1, 2), d.each(len(block), 2, 3), d.shape(0, 1)
    amounts = [[d.randint(0, size), d.randint(0, size - 1)] for size in block]
    space = [n * size - sum(pair) for n, size, pair in zip(blocks, block, amounts, strict=True)]
    shape = [batch, *space] if d.op == "SpaceToBatchND" else [batch * prod(block), *blocks]
    return d.case(d.tensor(shape + rest), d.ints(block), d.ints(amounts))
