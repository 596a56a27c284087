"""A plain module's text in the other forms that TensorFlow prints."""

from xdsl.dialects.builtin import DictionaryAttr
from xdsl.ir import Block, Region

import conv_opt
from conv_opt.dialects import tf
from conv_opt.dialects.tf_executor.graph import FetchOp, GraphOp, IslandOp
from conv_opt.ir.symbols import functions_of


def as_graph(text):
    """An island for each op, which waits for the one before. The last is one that nothing needs."""
    module = conv_opt.parse(text)
    for function in functions_of(module).values():
        *ops, end = function.body.block.ops
        block, controls = Block(), []
        for op in ops:
            uses = [(use, result.index) for result in op.results for use in result.uses]
            op.detach()
            block.add_op(island := IslandOp.wrapping(op, controls))
            for use, index in uses:
                use.operation.operands[use.index] = island.results[index]
            controls = island.results[-1:]
        block.add_op(IslandOp.wrapping(tf.NoOp(), controls))
        block.add_op(FetchOp.create(operands=[*end.operands, *controls]))
        graph = GraphOp.create(result_types=end.operand_types, regions=[Region(block)])
        end.parent.insert_op_before(graph, end)
        end.operands = graph.results
        function.attributes["tf.entry_function"] = DictionaryAttr({})
    return conv_opt.to_text(module)
