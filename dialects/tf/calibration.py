"""The ops with which TensorFlow's quantizer records the ranges of tensors."""

from collections.abc import Sequence

from xdsl.dialects.builtin import ArrayAttr, f32, i64
from xdsl.ir import Attribute
from xdsl.irdl import operand_def, result_def, var_operand_def

from conv_opt.dialects.tf.base import TFOp
from conv_opt.ir import properties
from conv_opt.ir.constraints import FLOAT32, one_of
from conv_opt.ir.op import define_op
from conv_opt.ir.shapes import require
from conv_opt.ir.tensors import tensor_type
from conv_opt.lazy import Array, np

_NO_HISTOGRAM = (1, 2)
"""The calibration methods that only need each sample's least and greatest value."""


@define_op
class CustomAggregatorOp(TFOp):
    """Passes its operand on, beside its range and its histogram."""

    name = "tf.CustomAggregator"
    input = operand_def(FLOAT32)
    output = result_def(FLOAT32)
    min = result_def(FLOAT32)
    max = result_def(FLOAT32)
    histogram = result_def(one_of("i64"))
    calibration_method = properties.integer(bits=32)
    id = properties.string()
    max_percentile = properties.real()
    min_percentile = properties.real()
    num_bins = properties.integer(bits=32)

    @property
    def bins(self) -> int:
        require(self.num_bins >= 0, "has a negative number of bins")
        return 0 if self.calibration_method in _NO_HISTOGRAM else self.num_bins

    def infer(self) -> Sequence[Attribute]:
        scalar = tensor_type((), f32)
        return [self.input.type, scalar, scalar, tensor_type((self.bins,), i64)]

    def evaluate(self, x: Array) -> list[Array]:
        low, high = x.min(initial=np.inf), x.max(initial=-np.inf)
        return [x, low, high, _histogram(x, low, high, self.bins)]


def _histogram(x: Array, low: Array, high: Array, bins: int) -> Array:
    """The width of a bin is a power of two, so that the histograms of many samples line up."""
    if not bins or not x.size:
        return np.zeros(bins, np.int64)
    require(np.isfinite(high - low), "has values that are not finite")
    width = np.exp2(np.ceil(np.log2((high - low) / bins))) or 1
    places = np.floor((x - np.floor(low / width) * width) / width).clip(0, bins - 1)
    return np.bincount(places.astype(np.int64).ravel(), minlength=bins)


@define_op
class CalibrationStatisticsSaverOp(TFOp):
    """Takes three results of each aggregator. Only TensorFlow writes them to the file."""

    name = "tf.CalibrationStatisticsSaver"
    inputs = var_operand_def(one_of("f32 i64"))
    calibration_methods = properties.attribute()
    ids = properties.attribute()
    output_file_path = properties.string()

    def check(self) -> None:
        lists = all(isinstance(each, ArrayAttr) for each in (self.calibration_methods, self.ids))
        require(lists, "requires calibration_methods and ids to be arrays")

    def infer(self) -> Sequence[Attribute]:
        return []

    def evaluate(self, *inputs: Array) -> list[Array]:
        return []
