"""--view-op-graph: a picture of the data flow."""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from conv_opt.diagnostics import CompileError
from conv_opt.options import option, unsupported
from conv_opt.passes.views.dot import to_dot

MAX_SECONDS = 120
"""Graphviz's time grows much faster than the graph, and a run must not seem to hang."""

_TEXT = (".dot", ".gv", "")
_RENDERED = (".svg", ".png", ".pdf")


@dataclass(frozen=True)
class ViewOpGraph(ModulePass):
    """Draw the data flow with Graphviz: shapes on the edges, layouts in colour."""

    name = "view-op-graph"

    output: str = option(
        "", "A .dot file, or .svg, .png or .pdf with Graphviz installed (default: standard error)"
    )
    merge: bool = option(True, "Draw element-wise ops in the box of the op that they follow")
    max_label_len: int = unsupported(60, "labels are cut at 60 characters")
    print_attrs: bool = unsupported(False, "attributes are not drawn")
    print_control_flow_edges: bool = unsupported(False, "only the data flow is drawn")
    print_data_flow_edges: bool = unsupported(True, "the data flow is always drawn")
    print_result_types: bool = unsupported(True, "types are always drawn on the edges")

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        text, path = to_dot(op, self.merge), Path(self.output)
        if not self.output:
            sys.stderr.write(text)
            return
        try:
            path.write_bytes(_as_format(text.encode(), path.suffix.lower()))
        except (OSError, ValueError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise CompileError(f"cannot write '{self.output}': {cause}") from None


def _as_format(text: bytes, suffix: str) -> bytes:
    """Raises ValueError with the reason why not."""
    if suffix in _TEXT:
        return text
    if suffix not in _RENDERED:
        raise ValueError(f"{ViewOpGraph.name} writes .dot, {', '.join(_RENDERED)}")
    try:
        done = subprocess.run(
            ["dot", f"-T{suffix[1:]}"], input=text, capture_output=True, timeout=MAX_SECONDS
        )
    except FileNotFoundError:
        problem = "Graphviz's 'dot' is not on the PATH; install Graphviz, or"
    except subprocess.TimeoutExpired:
        problem = f"Graphviz found no layout in {MAX_SECONDS} s;"
    else:
        if done.returncode == 0:
            return done.stdout
        problem = f"Graphviz failed ({' '.join(done.stderr.decode(errors='replace').split())});"
    raise ValueError(f"{problem} write a .dot file instead")
