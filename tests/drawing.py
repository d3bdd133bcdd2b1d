"""Draws MNIST's digits as people write and photograph theirs. Ink is a float array in 0..1."""

import gzip
import io
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

import tf_lenet

MNIST = Path(tf_lenet.__file__).parent / "data" / "mnist"
BLACK, BLUE, RED, PENCIL = (20, 20, 25), (20, 35, 130), (190, 30, 30), (150, 146, 135)
PAPER, CHALK, BOARD = (205, 198, 180), (215, 215, 210), (30, 62, 50)


@cache
def mnist(count=1000):
    with gzip.open(MNIST / "train-images-idx3-ubyte.gz") as file:
        return np.frombuffer(file.read(16 + 784 * count), np.uint8, offset=16).reshape(-1, 28, 28)


def cropped(ink):
    return ink[ndimage.find_objects((ink > 0.1).astype(int))[0]]


def enlarged(digit, zoom):
    large = Image.fromarray(digit).resize((28 * zoom, 28 * zoom), Image.Resampling.BICUBIC)
    return cropped(np.clip((np.asarray(large) / 255 - 0.2) * 2.5, 0, 1))


def thinned(ink):
    """Roughly the middle line of each stroke."""
    depth = ndimage.gaussian_filter(ndimage.distance_transform_edt(np.pad(ink, 4) > 0.5), 1.5)
    return cropped((ndimage.laplace(depth) < -0.17).astype(float))


def strokes(*lines, size=100, pen=6):
    """Ink along lines of (x, y) points in 0..1."""
    image = Image.new("L", (size + 2 * pen, size + 2 * pen))
    for line in lines:
        points = [(pen + x * size, pen + y * size) for x, y in line]
        ImageDraw.Draw(image).line(points, fill=255, width=pen, joint="curve")
    return cropped(np.asarray(image) / 255)


def side_by_side(inks, gap):
    height = max(len(ink) for ink in inks)
    spare = [height - len(ink) for ink in inks]
    pads = [((rows // 2, rows - rows // 2), (0, gap)) for rows in spare]
    return np.hstack([np.pad(ink, pad) for ink, pad in zip(inks, pads, strict=True)])[:, :-gap]


def placed(ink, shape=(240, 320), at=(0.5, 0.5)):
    page = np.zeros(shape)
    top, left = (round(share * (shape[i] - ink.shape[i])) for i, share in enumerate(at))
    page[top : top + ink.shape[0], left : left + ink.shape[1]] = ink
    return page


def coloured(ink, pen=BLACK, paper=PAPER):
    """[height, width, 3]. The paper is a colour, or a picture to draw over."""
    return ink[..., None] * np.array(pen) + (1 - ink[..., None]) * np.array(paper)


def ruled(shape, spacing, slope=0.0, squared=False, colour=(120, 140, 175), thickness=1.5):
    y, x = np.indices(shape)
    across = [y - slope * x, x + slope * y] if squared else [y - slope * x]
    distance = np.min([np.abs(position % spacing - spacing / 2) for position in across], axis=0)
    return coloured(np.clip(thickness / 2 + 0.5 - distance, 0, 1), colour)


def with_margin_line(paper):
    line = np.zeros(paper.shape[:2])
    line[:, paper.shape[1] // 8 :][:, :2] = 1
    return coloured(line, RED, paper)


def lighting(kind, shape):
    y, x = np.indices(shape) / np.reshape(shape, (2, 1, 1))
    return {
        "even": np.ones(shape),
        "slope": 1 - 0.25 * x,
        "deep shadow": 1 - 0.7 * x,
        "vignette": 1 - 1.2 * ((x - 0.5) ** 2 + (y - 0.5) ** 2),
        "hard shadow": 1 - 0.5 * np.clip((x + 0.4 * y - 0.7) * 60, 0, 1),
        "hand's shadow": 1 - 0.45 * np.exp(-((((x - 0.6) ** 2 + (y - 0.6) ** 2) / 0.06) ** 2)),
        "table": np.where((abs(x - 0.5 + 0.05 * y) < 0.4) & (abs(y - 0.5) < 0.42), 1, 0.3),
    }[kind][..., None]


def photographed(scene, light="slope", noise=3, seed=0):
    """uint8 [height, width, 3], after uneven light, a sensor's noise and JPEG."""
    grain = np.random.default_rng(seed).normal(0, noise, (*scene.shape[:2], 1))
    pixels = np.clip(scene * lighting(light, scene.shape[:2]) + grain, 0, 255).astype(np.uint8)
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=80)
    return np.asarray(Image.open(file))


def scanned(ink):
    """uint8 [height, width, 1], black on white."""
    return np.rint(255 * (1 - ink)).astype(np.uint8)[..., None]
