"""--quantize as a function, for samples that are in memory."""

import os
from dataclasses import dataclass
from typing import Any, cast

from xdsl.dialects.builtin import ModuleOp

from conv_opt.diagnostics import CompileError, require_module
from conv_opt.numerics import datasets
from conv_opt.options import checked_values
from conv_opt.passes.quantization.quantize import Quantize
from conv_opt.pipeline import run_passes


@dataclass(frozen=True)
class _QuantizeOnArrays(Quantize):
    arrays: Any = None

    def dataset(self, inputs: list[datasets.Input]) -> datasets.Dataset:
        if self.pixels:
            raise CompileError(f"pixels={self.pixels} scales image files, but got arrays")
        return datasets.gather(self.arrays, inputs)


def quantize(module: ModuleOp, samples: Any = None, **options: Any) -> ModuleOp:
    """Rewrites the module in place and returns it. The options are those of --quantize.

    `samples` is a path, an array, a tuple or dictionary with an array for each input, or an
    iterable of samples or batches in one of those forms. Labels may stand beside them.
    """
    require_module(module)
    values = checked_values(Quantize, options)
    if samples is None:
        return run_passes(module, [Quantize(**values)])
    if "calibration" in values:
        raise CompileError("quantize: give either samples or calibration")
    if isinstance(samples, str | os.PathLike):
        return run_passes(module, [Quantize(os.fspath(cast(str, samples)), **values)])
    return run_passes(module, [_QuantizeOnArrays("in memory", **values, arrays=samples)])
