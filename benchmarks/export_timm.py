"""Exports timm's trained networks (Ross Wightman, Apache 2.0) from Hugging Face, at 160x160.

    python benchmarks/export_timm.py FOLDER [NAME...]

Writes NAME.onnx, NAME.calibration.npz with 64 samples, and NAME.test.npz with 110 others and
PyTorch's results. Needs torch, timm, onnxscript and scikit-image.
"""

import sys
from pathlib import Path

import numpy as np
import skimage
import timm
import torch
from photographs import normalized, squares

NETWORKS = {
    "resnet18": "resnet18.a1_in1k",
    "mobilenet_v2": "mobilenetv2_100.ra_in1k",
    "mobilenet_v3": "mobilenetv3_small_100.lamb_in1k",
    "efficientnet": "efficientnet_b0.ra_in1k",
    "convnext": "convnext_atto.d2_in1k",
}


def crops(count, seed):
    images = [skimage.transform.resize(square, (160, 160)) for square in squares(count, seed)]
    return np.ascontiguousarray(normalized(images).transpose(0, 3, 1, 2))


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    (folder := Path(sys.argv[1])).mkdir(parents=True, exist_ok=True)
    calibration, test = crops(64, seed=0), crops(110, seed=1)
    for name in sys.argv[2:] or NETWORKS:
        model = timm.create_model(NETWORKS[name], pretrained=True).eval()
        path, images = folder / f"{name}.onnx", torch.from_numpy(test)
        with torch.no_grad():
            torch.onnx.export(model, (images[:1],), path, external_data=False, verbose=False)
            np.savez(path.with_suffix(".test.npz"), arg0=test, out0=model(images).numpy())
        np.savez(path.with_suffix(".calibration.npz"), arg0=calibration)
