"""Writes a `.tflite` file: a FlatBuffer in LiteRT's schema."""

import gc
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from conv_opt import __version__
from conv_opt.diagnostics import CompileError
from conv_opt.ir.walking import all_ops
from conv_opt.lazy import np
from conv_opt.rewrite.editing import GARBAGE
from conv_opt.tools import files
from conv_opt.tools.formats.options import Options
from conv_opt.tools.formats.tflite import micro
from conv_opt.tools.formats.tflite.graphs import Model, Operator, Signature, Subgraph, Tensor
from conv_opt.tools.formats.tflite.versions import oldest_runtime

MAX_BYTES = 2**31 - 1
"""A FlatBuffer's offsets have 32 bits and a sign."""

_SCHEMA_VERSION = 3
_SPARE = 1 << 16
"""A builder that runs out of room takes three times the memory."""
_ALIGNMENT = 16
"""Kernels read weights straight from the mapped file."""


def write(module: ModuleOp, target: str, options: Options) -> None:
    data = serialize(module)
    with files.writing(target) as stream:
        stream.write(data)


def serialize(module: ModuleOp) -> memoryview:
    """Of a module that `--to-tflite` has lowered."""
    model = Model(module)
    weights = sum(elements.count * elements.scalar.size for elements in model.buffers)
    tensors = [tensor for graph in model.subgraphs for tensor in graph.tensors]
    rest = sum(
        200 + 4 * len(t.name) + 12 * len(t.quantized.scales if t.quantized else ()) for t in tensors
    )
    if weights + rest > MAX_BYTES:
        raise CompileError(
            f"the model takes {(weights + rest) / 2**30:.2f} GB, but a .tflite file holds 2 GB at "
            "most; --quantize=mode=weights makes the weights a quarter of their size"
        )
    if weights > GARBAGE.LIMIT:
        gc.collect()  # Until the job's end, its remarks kept erased layers and their weights.
    capacity = min(weights + 2 * rest + _SPARE, MAX_BYTES)
    return _Writer(capacity).finish(model, _metadata(module, model))


def _metadata(module: ModuleOp, model: Model) -> dict[str, bytes]:
    release = oldest_runtime((builtin, number) for (builtin, _), number in model.versions().items())
    entries = {"min_runtime_version": release.encode().ljust(16, b"\0")}
    is_unfit = any(map(micro.is_miscomputed, all_ops(module)))
    return entries | micro.REFUSAL if is_unfit else entries


class _Writer:
    def __init__(self, capacity: int) -> None:
        # Neither package has type annotations.
        self._schema: Any = import_module("tflite")
        self._builder: Any = import_module("flatbuffers").Builder(capacity)
        self._codes: dict[tuple[str, str], int] = {}
        self._vectors: dict[tuple[str, bytes], int] = {}

    def finish(self, model: Model, metadata: dict[str, bytes]) -> memoryview:
        weights = (each.raw * (each.count if each.is_splat else 1) for each in model.buffers)
        buffers = [self._table("Buffer"), *map(self._buffer, weights)]
        entries = [
            self._table("Metadata", Name=self._string(name), Buffer=index)
            for index, name in enumerate(metadata, len(buffers))
        ]
        buffers += map(self._buffer, metadata.values())
        versions = model.versions()
        self._codes = {key: index for index, key in enumerate(versions)}
        root = self._table(
            "Model",
            Version=_SCHEMA_VERSION,
            Buffers=self._tables(buffers),
            Subgraphs=self._tables([self._subgraph(graph) for graph in model.subgraphs]),
            OperatorCodes=self._tables([self._code(*key, n) for key, n in versions.items()]),
            SignatureDefs=self._tables([self._signature(each) for each in model.signatures]),
            Metadata=self._tables(entries),
            Description=self._string(f"conv-opt {__version__}"),
        )
        self._builder.Finish(root, file_identifier=b"TFL3")
        return memoryview(self._builder.Bytes)[self._builder.Head() :]

    def _table(self, kind: str, **fields: Any) -> int:
        """None is a field that is left out."""
        getattr(self._schema, f"{kind}Start")(self._builder)
        for name, value in fields.items():
            if value is not None:
                getattr(self._schema, f"{kind}Add{name}")(self._builder, value)
        return self._builder.EndObject()

    def _tables(self, offsets: Sequence[int]) -> int:
        self._builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            self._builder.PrependUOffsetTRelative(offset)
        return self._builder.EndVector()

    def _numbers(self, values: Sequence[float], dtype: str = "<i4") -> int:
        """Equal vectors are stored once, which counts for the zero points of a small network."""
        array = np.array(values, dtype)
        key = (dtype, array.tobytes())
        if key not in self._vectors:
            self._vectors[key] = self._builder.CreateNumpyVector(array)
        return self._vectors[key]

    def _string(self, text: str) -> int | None:
        return self._builder.CreateString(text, errors="replace") if text else None

    def _buffer(self, data: bytes) -> int:
        """Filled through a view, since `CreateByteVector` makes another copy of the data."""
        builder = self._builder
        builder.StartVector(1, len(data), _ALIGNMENT)
        builder.head -= len(data)
        memoryview(builder.Bytes)[builder.head : builder.head + len(data)] = data
        return self._table("Buffer", Data=builder.EndVector())

    def _code(self, builtin: str, custom: str, version: int) -> int:
        number = getattr(self._schema.BuiltinOperator, builtin)
        return self._table(
            "OperatorCode",
            BuiltinCode=number,
            Version=version,
            CustomCode=self._string(custom),
            DeprecatedBuiltinCode=min(
                number, self._schema.BuiltinOperator.PLACEHOLDER_FOR_GREATER_OP_CODES
            ),
        )

    def _subgraph(self, graph: Subgraph) -> int:
        return self._table(
            "SubGraph",
            Tensors=self._tables([self._tensor(tensor) for tensor in graph.tensors]),
            Operators=self._tables([self._operator(each) for each in graph.operators]),
            Inputs=self._numbers(graph.inputs),
            Outputs=self._numbers(graph.outputs),
            Name=self._string(graph.name),
        )

    def _tensor(self, tensor: Tensor) -> int:
        signature = [-1 if size is None else size for size in tensor.shape or ()]
        quantization = None
        if type := tensor.quantized:
            quantization = self._table(
                "QuantizationParameters",
                Scale=self._numbers(type.scales, "<f4"),
                ZeroPoint=self._numbers(type.zero_points, "<i8"),
                QuantizedDimension=type.axis,
            )
        return self._table(
            "Tensor",
            Shape=self._numbers(tensor.first_shape),
            ShapeSignature=self._numbers(signature) if -1 in signature else None,
            Buffer=tensor.buffer,
            Name=self._string(tensor.name),
            Quantization=quantization,
            Type=getattr(self._schema.TensorType, tensor.element),
            HasRank=tensor.shape is not None,
        )

    def _operator(self, operator: Operator) -> int:
        kind, options = operator.options_table, None
        if kind:
            fields = {name: self._option(value) for name, value in operator.options.items()}
            options = self._table(kind, **fields)
        custom = operator.custom_options
        return self._table(
            "Operator",
            OpcodeIndex=self._codes[operator.builtin, operator.custom_code],
            Inputs=self._numbers(operator.inputs),
            Outputs=self._numbers(operator.outputs),
            BuiltinOptions=options,
            CustomOptions=self._builder.CreateByteVector(custom) if custom else None,
            BuiltinOptionsType=getattr(self._schema.BuiltinOptions, kind) if kind else None,
        )

    def _option(self, value: Any) -> Any:
        if isinstance(value, str):
            enum, member = value.split(".")
            return getattr(getattr(self._schema, enum), member)
        return value if isinstance(value, int | float) else self._numbers(value)

    def _signature(self, signature: Signature) -> int:
        def names(tensors: dict[str, int]) -> int:
            maps = [
                self._table("TensorMap", Name=self._string(name), TensorIndex=index)
                for name, index in tensors.items()
            ]
            return self._tables(maps)

        return self._table(
            "SignatureDef",
            Inputs=names(signature.inputs),
            Outputs=names(signature.outputs),
            SignatureKey=self._string(signature.key),
            SubgraphIndex=signature.subgraph,
        )
