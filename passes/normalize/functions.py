"""From graphs and SavedModels to plain functions."""

from xdsl.dialects.builtin import ModuleOp

from conv_opt.dialects import tf
from conv_opt.ir.symbols import all_modules, functions_of
from conv_opt.ir.walking import ops_of
from conv_opt.passes.general.shape_inference import infer_shapes
from conv_opt.passes.normalize.executor import remove_graphs
from conv_opt.passes.normalize.saved_model import drop_idle_initializers, freeze_globals
from conv_opt.rewrite.editing import erase


def to_functions(top: ModuleOp, *, freeze: bool = True) -> None:
    for module in all_modules(top):
        changed = False
        for function in functions_of(module).values():
            if remove_graphs(function):
                changed = True
                for op in ops_of(function):
                    if isinstance(op, tf.NoOp):  # It only joined control edges.
                        erase(op)
        drop_idle_initializers(module)
        if (freeze and freeze_globals(module)) or changed:
            # TensorFlow's importer leaves most shapes open.
            infer_shapes(module)
