"""The base of the jobs: the passes with plain names, which take a module in any form."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass


@dataclass(frozen=True)
class Job(ModulePass):
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        to_plain_form(op)
        self.run(op)

    def run(self, top: ModuleOp) -> None:
        raise NotImplementedError


def to_plain_form(top: ModuleOp) -> None:
    """Rewrites the other forms in which TensorFlow prints a model. Most modules need nothing."""
