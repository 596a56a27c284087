"""The base of the jobs: the passes with plain names, which take a module in any form."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from conv_opt.diagnostics import after_step, own_remarks, remark
from conv_opt.ir.op import TensorOp
from conv_opt.ir.permuting import LayoutSensitiveInterface
from conv_opt.ir.symbols import all_functions
from conv_opt.ir.walking import all_ops, enclosing_function
from conv_opt.passes.general.kinds import is_convolution
from conv_opt.rewrite.steps import Step


class Summary(Protocol):
    """What a job adds to `--report`."""

    KEY: ClassVar[str]
    """Its place in the JSON."""

    def lines(self) -> Iterator[str]: ...

    def data(self) -> dict[str, object]: ...


@dataclass(frozen=True)
class Job(ModulePass):
    LOSSY: ClassVar[bool] = False
    """Whether it changes results by design."""
    WEIGHT_BITS: ClassVar[int] = 8
    """How many bits of a quantized weight the fast kernels of its runtime take."""

    def steps(self) -> Sequence[Step]:
        """In order. Each is a pass, and runs alone too."""
        raise NotImplementedError

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        with own_remarks():
            for step in self.steps():
                step.apply(ctx, op)
                after_step(self.name, step.name)

    def before(self, target: "Job") -> "Job":
        """With the defaults that suit the job which a command runs last."""
        return self

    def summarizer(self, before: ModuleOp) -> Callable[[ModuleOp], Summary] | None:
        """Asked before the job runs. What it gives is called afterwards."""
        return None


def remark_unreached(verdict: str) -> Step:
    """Says why a job has not even looked at a convolution. `verdict` is like "not lifted"."""

    def run(top: ModuleOp) -> None:
        reached = set(all_functions(top))
        for op in filter(is_convolution, all_ops(top)):
            if enclosing_function(op) not in reached:
                remark(op, f"{verdict}: it is inside an op that conv-opt does not define")
            elif not isinstance(op, TensorOp):
                remark(op, f"{verdict}: conv-opt does not define it")
            elif not isinstance(op, LayoutSensitiveInterface):
                remark(op, f"{verdict}: the job does not apply to its kind of convolution")

    return Step("remark-unreached", run)
