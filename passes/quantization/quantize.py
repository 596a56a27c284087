"""--quantize"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from conv_opt.diagnostics import CompileError, remark, warn
from conv_opt.ir.control_flow import terminator_of
from conv_opt.ir.symbols import all_modules, functions_of
from conv_opt.ir.tensors import is_float
from conv_opt.ir.walking import all_ops
from conv_opt.numerics.interpreter import Interpreter, entry_function
from conv_opt.options import option
from conv_opt.passes.job import Job, remark_unreached
from conv_opt.passes.quantization import marks
from conv_opt.passes.quantization.calibration import Calibration
from conv_opt.passes.quantization.preparation import prepare
from conv_opt.passes.quantization.recipe import Mode, Recipe, Rewriter
from conv_opt.passes.quantization.samples import Samples
from conv_opt.passes.quantization.search import best_recipe, plain_recipe
from conv_opt.passes.quantization.trials import Trials
from conv_opt.passes.quantization.units import Unit, units_of
from conv_opt.passes.views.kinds import is_quantization_cast
from conv_opt.rewrite.editing import erase_dead_ops

_SAMPLES_TO_MEASURE = 8
"""With effort=fast, for the report."""


@dataclass(frozen=True)
class Quantize(Job):
    """Compute in int8, with ranges from samples or from FakeQuant ops. This changes results."""

    name = "quantize"

    calibration: str = option("", "An .npz file of samples: arg0.., stacked along the first axis")
    mode: Mode = option(
        "static", "dynamic measures activations at run time, and weights leaves them in float"
    )
    effort: Literal["best", "fast"] = option("best", "fast takes plain minimum and maximum")
    io: Literal["float", "int8"] = option("float", "The type of arguments and results")
    skip: str = option("", "Keep in float the layers whose name or op this regex finds")
    min_snr: float = option(0.0, "Keep as few layers in float as it takes to reach this many dB")
    function: str = option("", "The function that the samples are for (default: main)")

    def run(self, top: ModuleOp) -> None:
        self._check_options()
        for module in all_modules(top):
            if functions_of(module):
                self._quantize(module)
        remark_unreached(top, "not quantized")

    def samples_for(self, module: ModuleOp) -> tuple[FuncOp, Samples]:
        function = self._entry(module)
        return function, Samples(self.calibration, Interpreter(module).input_types(function))

    def _entry(self, module: ModuleOp) -> FuncOp:
        function = entry_function(module, self.function or None)
        if function.is_declaration:
            raise CompileError(f"quantize: @{function.sym_name.data} has no body")
        return function

    def _check_options(self) -> None:
        try:
            re.compile(self.skip)
        except re.error as error:
            raise CompileError(f"quantize: skip is no regular expression: {error}") from None
        if self.min_snr and not self.calibration:
            raise CompileError("quantize: min-snr needs samples: add calibration=FILE.npz")
        if self.io == "int8" and self.mode != "static":
            raise CompileError(f"quantize: mode={self.mode} has no ranges for io=int8")

    def _quantize(self, module: ModuleOp) -> None:
        prepare(module)
        functions = functions_of(module).values()
        units = [unit for function in functions for unit in units_of(function)]
        ports = _float_ports(self._entry(module)) if self.io == "int8" else []
        recipe = Recipe(units, self.mode, {}, self._skipped(units), ports)
        if self.calibration:
            recipe = self._calibrated(module, recipe)
        elif self.mode == "static" and not any(map(is_quantization_cast, all_ops(module))):
            raise CompileError(
                "quantize: the model has no FakeQuant ops, so its ranges must come from samples: "
                "add calibration=FILE.npz, or choose mode=dynamic or mode=weights"
            )
        rewriter = Rewriter(recipe)
        rewriter.run()
        for op, reason in rewriter.scheme.reasons.items():
            remark(op, reason)
        if ports and units:
            rewriter.quantize_signature(self._entry(module), units[0].head.dialect_name())
            if _float_ports(self._entry(module)):
                warn("quantize: some arguments or results stay in float, as no int8 op meets them")
        for function in functions:
            erase_dead_ops(function)

    def _skipped(self, units: Sequence[Unit]) -> dict[Unit, str]:
        if not self.skip:
            return {}
        found = [
            u for u in units if re.search(self.skip, u.name) or re.search(self.skip, u.head.name)
        ]
        if not found:
            warn(f"quantize: skip={self.skip} finds no layer")
        return dict.fromkeys(found, "not quantized: skip names it")

    def _calibrated(self, module: ModuleOp, recipe: Recipe) -> Recipe:
        function, samples = self.samples_for(module)
        if not recipe.layers:
            return recipe
        judged = samples.set_aside or samples.all
        if self.effort == "fast" and not self.min_snr:
            judged = judged[:_SAMPLES_TO_MEASURE]
        trials = Trials(module, function, recipe.units, list(samples.batches(judged)))
        calibration = Calibration(module, function, samples)
        if self.effort == "best" and samples.set_aside:
            search = best_recipe(recipe, calibration, trials)
        else:
            if self.effort == "best":
                warn("quantize: too few samples to set some aside: taking minimum and maximum")
            search = plain_recipe(recipe, calibration, trials)
        if self.min_snr:
            search.reach(self.min_snr)
        for unit, noise in trials.noise(search.recipe).items():
            marks.mark_layer(unit.head, *noise)
        marks.mark_total(function, search.total, search.methods)
        return search.recipe


def _float_ports(function: FuncOp) -> list[SSAValue]:
    return list(filter(is_float, (*function.args, *terminator_of(function.body.block).operands)))
