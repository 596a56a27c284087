"""Samples for the trained networks. The photographs come with scikit-image, which credits each."""

from pathlib import Path

import numpy as np
import skimage

PHOTOS = [
    *("astronaut.png", "coffee.png", "rocket.jpg", "camera.png", "ihc.png", "brick.png"),
    *("chelsea.png", "motorcycle_left.png", "coins.png", "hubble_deep_field.jpg", "grass.png"),
]
IMAGENET_MEAN = np.float32([0.485, 0.456, 0.406])
IMAGENET_DEVIATION = np.float32([0.229, 0.224, 0.225])


def squares(count, seed):
    """From the photographs in turn, half of them mirrored."""
    rng = np.random.default_rng(seed)
    photos = [skimage.io.imread(Path(skimage.data_dir, name)) for name in PHOTOS]
    photos = [skimage.color.gray2rgb(p) if p.ndim == 2 else p[..., :3] for p in photos]
    for index in range(count):
        photo = photos[index % len(photos)]
        side = int(min(photo.shape[:2]) * rng.uniform(0.4, 1))
        top, left = (rng.integers(extent - side + 1) for extent in photo.shape[:2])
        yield photo[top : top + side, left : left + side][:, :: rng.choice([-1, 1])]


def normalized(images):
    """From 0..1, with the channels last."""
    return (np.float32(images) - IMAGENET_MEAN) / IMAGENET_DEVIATION
