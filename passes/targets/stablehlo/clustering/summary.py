"""What `--report` says of the clusters, in the form of TensorFlow's auto-clustering summary."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.traits import IsTerminator

from conv_opt.diagnostics import op_name
from conv_opt.ir.symbols import all_functions, callee_of
from conv_opt.ir.walking import all_ops
from conv_opt.passes.general.clusters import clustered_ops, clusters_of


@dataclass(frozen=True)
class Histogram:
    size: int
    ops: dict[str, int]

    @staticmethod
    def of(ops: Iterable[Operation]) -> "Histogram":
        nodes = (op for op in ops if not op.has_trait(IsTerminator, value_if_unregistered=False))
        counts = Counter(map(op_name, nodes))
        return Histogram(counts.total(), dict(sorted(counts.items())))

    def lines(self, title: str) -> Iterator[str]:
        yield f"{title} size {self.size}"
        yield from (f" {name.removeprefix('tf.')} {count}" for name, count in self.ops.items())


@dataclass(frozen=True)
class Summary:
    """A call in a cluster is one node, as in TensorFlow. The call of a cluster is none."""

    KEY: ClassVar[str] = "clustering"

    clustered_nodes: int
    unclustered: Histogram
    clusters: list[tuple[str, Histogram]]

    @staticmethod
    def of(top: ModuleOp) -> "Summary":
        clusters = [(f.sym_name.data, Histogram.of(all_ops(f))) for f in clusters_of(top)]
        inside, names = clustered_ops(top), {name for name, _ in clusters}
        ops = (op for function in all_functions(top) for op in all_ops(function))
        outside = Histogram.of(op for op in ops if op not in inside and callee_of(op) not in names)
        return Summary(sum(each.size for _, each in clusters), outside, clusters)

    def lines(self) -> Iterator[str]:
        yield f"Clustered nodes: {self.clustered_nodes}"
        yield f"Unclustered nodes: {self.unclustered.size}"
        yield f"Number of clusters: {len(self.clusters)}"
        yield ""
        yield from self.unclustered.lines("unclustered")
        for index, (_, histogram) in enumerate(self.clusters):
            yield from histogram.lines(f"cluster {index}")

    def data(self) -> dict[str, object]:
        return {
            "clustered_nodes": self.clustered_nodes,
            "unclustered_nodes": self.unclustered.size,
            "unclustered_ops": self.unclustered.ops,
            "clusters": [
                {"function": name, "size": each.size, "ops": each.ops}
                for name, each in self.clusters
            ],
        }
