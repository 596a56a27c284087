"""Makes the table of Flex ops' signatures from TensorFlow's registry. Run it to write the file."""

import re

import tensorflow as tf
from tensorflow.python.framework import op_def_registry

from conv_opt.passes.targets.tflite.flex import SIGNATURES

NOT_FOR_DEVICES = re.compile(
    "Dataset|Iterator|TPU|^Xla|Boosted|Collective|Nccl|Cudnn|Queue|Reader|Summary|Accumulator"
    "|Stage|Barrier|Debug|Experimental|Optional|^Ref|feed|Sdca|Py.*Func|SparseCore"
)


def spelled(argument):
    if argument.type_list_attr:
        return f"*{argument.type_list_attr}"
    count = f"{argument.number_attr}*" if argument.number_attr else ""
    return count + (argument.type_attr or "-")


def table():
    rows = {}
    for name in sorted(vars(tf.raw_ops)):
        op = op_def_registry.get(name)
        if op is None or name.startswith("_") or NOT_FOR_DEVICES.search(name):
            continue
        if not any("func" in attr.type for attr in op.attr):
            sides = (" ".join(map(spelled, side)) for side in (op.input_arg, op.output_arg))
            rows.setdefault(" > ".join(sides).strip(), []).append(name)
    return "".join(f"{key} : {' '.join(names)}\n" for key, names in sorted(rows.items()))


if __name__ == "__main__":
    SIGNATURES.write_text(table())
