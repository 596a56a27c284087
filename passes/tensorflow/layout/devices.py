"""The data format that TensorFlow picks for an op, from the module's `tf.devices`."""

import re
from dataclasses import dataclass
from typing import Any, cast

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, ModuleOp, StringAttr, f16, f32
from xdsl.ir import Attribute, Operation

from conv_opt.diagnostics import op_error
from conv_opt.dialects import tf
from conv_opt.ir.tensors import element_of, rank_of, shape_of

_NAME = re.compile(
    r"/?|(?:/(?:job:(?:\*|[a-zA-Z]\w*)|(?:replica|task):(?:\*|\d+)"
    r"|device:(?P<kind>\*|[a-zA-Z]\w*)(?::(?:\*|\d+))?|(?P<short>(?i:[cg]pu)):(?:\*|\d+)))+"
)
_CAPABILITY = re.compile(r"gpu_device_metadata\s*<[^>]*cc_major\s*=\s*(\d{1,9})")
_TENSOR_CORES_SINCE = 7


@dataclass(frozen=True)
class Devices:
    capabilities: tuple[int, ...]
    """The major compute capability of each GPU, or 0 where it is not given."""

    @staticmethod
    def of(module: ModuleOp) -> "Devices":
        capabilities: list[int] = []
        for name, metadata in _listed(module):
            if (kind := _kind(name)) is None:
                raise op_error(module, f"has a bad tf.devices attribute: '{name}' is not a device")
            if kind == "GPU":
                found = _CAPABILITY.search(metadata)
                capabilities.append(int(found[1]) if found else 0)
        return Devices(tuple(capabilities))

    def best_format(self, op: Operation) -> str | None:
        """None where the op is to keep its own."""
        placement = op.attributes.get("device")
        kind = _kind(placement.data) if isinstance(placement, StringAttr) else ""
        if not self.capabilities or kind not in ("", "GPU"):
            return None
        if isinstance(op, tf.BiasAddOp | tf.MaxPoolOp):
            return "NHWC" if isinstance(op, tf.BiasAddOp) else "NCHW"
        if isinstance(op, tf.BatchNormOp) and not op.is_training:
            return None
        image = op.operands[cast(tf.TFOp, op).MAIN]
        if rank_of(image) is None:
            return None
        if element_of(image) == f16 and min(self.capabilities) >= _TENSOR_CORES_SINCE:
            return "NHWC"
        if not isinstance(op, tf.Conv2DOp):
            return "NCHW"
        if element_of(image) not in (f16, f32) or (filter := shape_of(op.filter)) is None:
            return None
        # A 1x1 convolution that skips nothing is a plain matrix product in NHWC.
        return "NHWC" if {*filter[:2], *op.strides, *op.dilations} == {1} else "NCHW"


def _listed(module: ModuleOp) -> list[tuple[str, str]]:
    """The name of each device, and the text of its metadata."""
    devices: Any = module.attributes.get("tf.devices", ArrayAttr[Attribute](()))
    if isinstance(devices, DictionaryAttr):
        return [(name, str(metadata)) for name, metadata in devices.data.items()]
    if devices.name != ArrayAttr.name or not all(isinstance(d, StringAttr) for d in devices.data):
        raise op_error(module, "has a bad tf.devices attribute: it must list the devices' names")
    return [(name.data, "") for name in devices.data]


def _kind(name: str) -> str | None:
    """Such as "GPU". Empty if the name leaves it open, and None if it is not a device's name."""
    match = _NAME.fullmatch(name)
    return match and (match["kind"] or (match["short"] or "").upper()).strip("*")
