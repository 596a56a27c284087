"""Our .onnx files, checked and run on ONNX Runtime."""

import tempfile
from collections import Counter
from pathlib import Path

import onnx

import conv_opt


def exported(module, **options):
    with tempfile.TemporaryDirectory() as folder:
        module = conv_opt.parse(module) if isinstance(module, str) else module
        conv_opt.save(module, path := Path(folder, "model.onnx"), **options)
        model = path.read_bytes()
    onnx.checker.check_model(model, full_check=True)
    return model


def load(model):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(model, options)
    names = [given.name for given in session.get_inputs()]
    return lambda *arrays: session.run(None, dict(zip(names, arrays, strict=True)))


def kinds(model):
    return Counter(node.op_type for node in onnx.load_from_string(model).graph.node)
