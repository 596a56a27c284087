"""--quantize"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Literal

from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from conv_opt.diagnostics import CompileError, remark, warn
from conv_opt.ir.control_flow import terminator_of
from conv_opt.ir.locations import layer_name, position_of
from conv_opt.ir.saved_models import entry_function
from conv_opt.ir.symbols import all_modules, functions_of
from conv_opt.ir.tensors import is_float
from conv_opt.ir.walking import all_ops
from conv_opt.numerics import datasets
from conv_opt.numerics.images import Pixels
from conv_opt.numerics.interpreter import Interpreter
from conv_opt.options import option
from conv_opt.passes.general.kinds import constant_bytes, is_quantization_cast
from conv_opt.passes.job import Job, remark_unreached
from conv_opt.passes.normalize.steps import NORMALIZE
from conv_opt.passes.quantization import marks
from conv_opt.passes.quantization.calibration import Calibration
from conv_opt.passes.quantization.float16 import BEYOND_F16, fits_f16
from conv_opt.passes.quantization.guards import guards
from conv_opt.passes.quantization.integers import all_units, require_integers
from conv_opt.passes.quantization.norms import variances
from conv_opt.passes.quantization.ports import drop_port_casts, return_unsigned, take_unsigned
from conv_opt.passes.quantization.preparation import preparation_steps
from conv_opt.passes.quantization.recipe import Mode, Recipe, Rewriter
from conv_opt.passes.quantization.samples import Samples
from conv_opt.passes.quantization.scoring import calibrated
from conv_opt.passes.quantization.summary import Summary
from conv_opt.passes.quantization.units import Unit
from conv_opt.rewrite.editing import erase_dead_ops
from conv_opt.rewrite.steps import Step

PortType = Literal["", "float", "int8", "uint8"]
_FLOOR = 15.0
"""Decibels. Well below this, a classifier starts to change its answers."""


@dataclass(frozen=True)
class Quantize(Job):
    """Compute in int8, with ranges from samples or from FakeQuant ops. This changes results."""

    name = "quantize"
    LOSSY: ClassVar = True

    calibration: str = option("", "Samples: an .npz or .npy file, or a folder of images")
    mode: Mode = option(
        "static",
        "dynamic measures activations at run time. weights and float16 round only weights",
    )
    effort: Literal["best", "fast"] = option("best", "fast takes plain minimum and maximum")
    io: Literal["float", "int8", "uint8"] = option(
        "float", "The type of arguments and results. With integers, no tensor is float"
    )
    input_type: PortType = option("", "The type of arguments, in place of io")
    output_type: PortType = option("", "The type of results, in place of io")
    weight_bits: int = option(0, "7 or 8. The default is 8, or 7 where conv-opt writes .onnx")
    skip: str = option("", "Keep in float the layers whose name or op this regex finds")
    min_snr: float = option(
        _FLOOR, "Keep as few tensors in float as it takes to reach this many dB"
    )
    function: str = option("", "The function that the samples are for (default: main)")
    pixels: Pixels = option("", "The scale that the model expects of images")

    def steps(self) -> list[Step]:
        self._check_options()
        drop_casts = Step.per_function("drop-port-casts", drop_port_casts, self._entries)
        return [
            *NORMALIZE,
            *preparation_steps(
                static=self.mode == "static",
                integer_arguments=self._port_types[0] != "float",
                integers_only=self._integers_only,
            ),
            *([drop_casts] if self._integers_only else []),
            Step.per_module("quantize", self._quantize),
            remark_unreached("not quantized"),
        ]

    @property
    def _port_types(self) -> tuple[str, str]:
        return self.input_type or self.io, self.output_type or self.io

    @property
    def _integers_only(self) -> bool:
        return "float" not in self._port_types and not self.skip

    def before(self, target: Job) -> Job:
        bits = target.WEIGHT_BITS if self.mode == "static" else 0
        return replace(self, weight_bits=self.weight_bits or bits)

    def summarizer(self, before: ModuleOp) -> Callable[[ModuleOp], Summary]:
        return partial(Summary.of, bytes_before=constant_bytes(before))

    def samples_for(self, module: ModuleOp) -> tuple[FuncOp, Samples]:
        function = self._entry(module)
        inputs = datasets.inputs_of(function, Interpreter(module).input_types(function))
        return function, Samples(self.dataset(inputs))

    def dataset(self, inputs: list[datasets.Input]) -> datasets.Dataset:
        return datasets.read(self.calibration, inputs, pixels=self.pixels)

    def _entry(self, module: ModuleOp) -> FuncOp:
        function = entry_function(module, self.function or None)
        if function.is_declaration:
            raise CompileError(f"quantize: @{function.sym_name.data} has no body")
        return function

    def _entries(self, top: ModuleOp) -> list[FuncOp]:
        return [self._entry(module) for module in all_modules(top) if functions_of(module)]

    def _check_options(self) -> None:
        try:
            re.compile(self.skip)
        except re.error as error:
            raise CompileError(f"quantize: skip is no regular expression: {error}") from None
        if self.weight_bits not in (0, 7, 8):
            raise CompileError(f"quantize: weight-bits is 7 or 8, not {self.weight_bits}")
        if self.min_snr not in (0, _FLOOR) and not self.calibration:
            raise CompileError("quantize: min-snr needs samples: add calibration=FILE.npz")
        if self._port_types != ("float", "float") and self.mode != "static":
            raise CompileError(
                f"quantize: mode={self.mode} has no ranges for integer arguments or results"
            )

    def _quantize(self, module: ModuleOp) -> None:
        if not functions_of(module):
            return
        marks.erase(all_ops(module))
        recipe = self._recipe(module)
        if self._integers_only:  # What no samples can mend is refused before they are run.
            require_integers(self._entry(module), recipe.units, {})
        if self.calibration:
            calibration = Calibration(module, *self.samples_for(module))
            searches = self.effort == "best" and self.mode != "float16"
            recipe = calibrated(recipe, calibration, searches, self.min_snr)
        elif self.mode == "static" and not any(map(is_quantization_cast, all_ops(module))):
            raise CompileError(
                "quantize: the model has no FakeQuant ops, so its ranges must come from samples: "
                "add calibration=FILE.npz, or choose mode=dynamic or mode=weights"
            )
        self._write(module, recipe)

    def _recipe(self, module: ModuleOp) -> Recipe:
        """What the options decide, before any sample is run."""
        bits = self.weight_bits or 8
        units = all_units(module, self._integers_only, bits)
        if not any(unit.parameters for unit in units):
            warn("quantize: finds no tf or StableHLO layer with constant f32 weights")
        skipped = {} if self._integers_only else guards(units) | variances(units)
        return Recipe(
            units,
            self.mode,
            measured={},
            skipped=skipped | self._beyond_f16(units) | self._skipped(module, units),
            ports=self._float_ports(module) if units else [],
            integers_only=self._integers_only,
            weight_bits=bits,
        )

    def _write(self, module: ModuleOp, recipe: Recipe) -> None:
        rewriter = Rewriter(recipe)
        if self._integers_only:
            require_integers(self._entry(module), rewriter.scheme.units, rewriter.scheme.reasons)
            self._entry(module).attributes[marks.INTEGERS_ONLY] = UnitAttr()
        rewriter.run()
        for op, reason in rewriter.scheme.reasons.items():
            remark(op, reason)
        if recipe.ports:
            function, dialect = self._entry(module), recipe.units[0].head.dialect_name()
            rewriter.quantize_signature(function)
            takes, returns = self._port_types
            if takes == "uint8":
                take_unsigned(function, dialect)
            if returns == "uint8":
                return_unsigned(function, dialect)
        if self._float_ports(module):
            warn("quantize: some arguments or results stay in float, as no one range suits them")
        for function in functions_of(module).values():
            erase_dead_ops(function)

    def _float_ports(self, module: ModuleOp) -> list[SSAValue]:
        """The arguments and results that are floats, and are to be integers."""
        takes, returns = (type != "float" for type in self._port_types)
        if not takes and not returns:
            return []
        function = self._entry(module)
        results = terminator_of(function.body.block).operands if returns else ()
        results = [value for value in results if takes or value not in function.args]
        return list(filter(is_float, (*(function.args if takes else ()), *results)))

    def _beyond_f16(self, units: Sequence[Unit]) -> dict[Unit, str]:
        layers = units if self.mode == "float16" else ()
        return {
            u: BEYOND_F16 for u in layers if u.parameters and not fits_f16(u.parameters.weights)
        }

    def _skipped(self, module: ModuleOp, units: Sequence[Unit]) -> dict[Unit, str]:
        if not self.skip:
            return {}
        found = [unit for unit in units if _is_named(unit.head, self.skip)]
        if not any(_is_named(op, self.skip) for op in all_ops(module) if op.results):
            warn(f"quantize: skip={self.skip} finds no layer")
        return dict.fromkeys(found, "not quantized: skip names it")


def _is_named(op: Operation, regex: str) -> bool:
    """Or numbered as in the report, by `line.12`: in JAX's text, all layers may have one name."""
    if re.search(regex, layer_name(op.location) or "") or re.search(regex, op.name):
        return True
    position = position_of(op.location)
    return bool(position and "line" in regex and re.fullmatch(regex, f"line {position.line}"))
