"""All that is in a picture besides the writing. Each function gives ink in 0..1 of SHAPE."""

import itertools
import math

import numpy as np
from PIL import Image, ImageDraw

from pretraining.writing import SHAPE, Random, Written, X, Y
from tf_lenet.arrays import Array

FINE = 2  # Shapes are drawn this much larger, and reduced, for soft edges.


def clouds(cell: float, random: Random) -> Array:
    """Smooth noise of about -1..1, which changes over `cell` pixels."""
    coarse = random.normal(0, 0.5, [math.ceil(side / cell) + 1 for side in SHAPE])
    image = Image.fromarray(coarse.astype(np.float32))
    return np.asarray(image.resize(SHAPE[::-1], Image.Resampling.BICUBIC))


def guilloche(random: Random) -> Array:
    """The fine waves, hatching or dots that cheques and forms are printed with."""
    period, angle = math.exp(random.uniform(0.8, 2)), random.normal(0, random.choice([0.15, 1]))
    waves = []
    for turn in (0, random.uniform(0.4, 1.6))[: random.choice([1, 2], p=[0.65, 0.35])]:
        across = _across(angle + turn) + random.uniform(0, 7) * clouds(40, random)
        waves.append(0.5 + 0.5 * np.sin(across * (2 * math.pi / period)))
    pattern = np.prod(waves, axis=0) if random.random() < 0.4 else np.max(waves, axis=0)
    pattern = (1 - pattern if random.random() < 0.2 else pattern) ** random.uniform(1, 3)
    return pattern * (1 + 0.4 * clouds(random.uniform(3, 30), random)).clip(0, 1.3)


def ruling(size: float, random: Random) -> Array:
    """Ruled or squared paper."""
    angle, spacing = random.normal(0, 0.05), size * math.exp(random.uniform(-0.9, 1))
    lines, pen = np.zeros(SHAPE, np.float32), random.uniform(0.2, 0.8)
    for turn in (0, math.pi / 2)[: random.integers(1, 3)]:
        across = (_across(angle + turn) + random.uniform(0, spacing)) % spacing
        lines = np.maximum(lines, (pen + 0.5 - np.abs(across - spacing / 2)).clip(0, 1))
    return lines


def straight_line(y: float, x: float, angle: float, random: Random) -> Array:
    """A line to write on, a margin, a fold or a page's edge."""
    across = (Y - y) * math.cos(angle) - (X - x) * math.sin(angle) + clouds(60, random)
    line = (random.uniform(0.3, 1.4) + 0.5 - np.abs(across)).clip(0, 1)
    if random.random() < 0.2:  # Dotted or dashed.
        line *= np.sin(_across(angle + math.pi / 2) * random.uniform(0.5, 2)) > 0
    return line


def boxes(marks: list[Written], size: float, random: Random) -> Array:
    """A box or a ring round each mark that has room for one, or else one round them all."""
    image, draw = _canvas()
    pen, margin = int(random.integers(1, 7)), size * random.uniform(0.08, 0.55)
    half = max(max(mark.width for mark in marks) / 2, 0.3 * size) + margin
    places = [(mark.y, mark.x, half) for mark in marks]
    xs = sorted(mark.x for mark in marks)
    if len(xs) > 1 and min(np.diff(xs)) > 2 * (half - margin) + 3 and random.random() < 0.5:
        walls = [xs[0] - half, *np.convolve(xs, [0.5, 0.5], "valid"), xs[-1] + half]  # A comb.
        places = [(marks[0].y, (a + b) / 2, (b - a) / 2) for a, b in itertools.pairwise(walls)]
    elif len(xs) > 1 and min(np.diff(xs)) < 1.7 * half:
        places = [(marks[0].y, (xs[0] + xs[-1]) / 2, (xs[-1] - xs[0]) / 2 + half)]
    ring = len(places) == len(marks) and random.random() < 0.2
    for y, x, wide in places:
        tall = size / 2 + margin
        corners = FINE * np.array([x - wide, y - tall, x + wide, y + tall])
        if ring:
            draw.ellipse(
                (corners + FINE * size * 0.15 * np.array([-1, -1, 1, 1])).tolist(), None, 255, pen
            )
        else:
            points = corners[[0, 1, 2, 1, 2, 3, 0, 3]] + random.normal(0, 0.8, 8)
            draw.line([*points, *points[:2]], 255, pen)
    return _reduced(image)


def things(random: Random) -> Array:
    """Solid shapes and long lines, as of fingers, cables, keys and the corners of pages."""
    image, draw = _canvas()
    for _ in range(random.choice([1, 2, 4, 12, 40])):
        size, shade = FINE * math.exp(random.uniform(1.5, 4.6)), int(random.integers(0, 256))
        centre = FINE * random.uniform(0, 1, 2) * SHAPE[::-1]
        extent = size * random.uniform(0.3, 1, 2)
        box = [*(centre - extent), *(centre + extent)]
        match random.integers(5):
            case 0:
                draw.ellipse(box, shade)
            case 1:
                draw.rectangle(box, shade)
            case 2:
                draw.polygon((centre + random.normal(0, size, (4, 2))).ravel().tolist(), shade)
            case 3:
                draw.rectangle(box, None, shade, int(random.integers(1, 5)))
            case _:
                heading = random.uniform(0, 7) + np.cumsum(random.normal(0, 0.3, 40))
                steps = FINE * 5 * np.stack([np.cos(heading), np.sin(heading)], axis=1)
                points = (centre + steps.cumsum(axis=0)).ravel().tolist()
                draw.line(points, shade, int(random.integers(1, 9)))
    return _reduced(image)


def sheet(random: Random) -> Array:
    """A page, a card or a screen, of about a digit's size or larger."""
    image, draw = _canvas()
    half = FINE * math.exp(random.uniform(1.8, 3.8)) * random.uniform(0.65, 1, 2)
    corners = half * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * random.uniform(0.9, 1, (4, 2))
    angle = random.normal(0, 0.2)
    cos, sin = math.cos(angle), math.sin(angle)
    centre = FINE * random.uniform(0.2, 0.8, 2) * SHAPE[::-1]
    draw.polygon((centre + corners @ [[cos, sin], [-sin, cos]]).ravel().tolist(), 255)
    return _reduced(image)


def specks(random: Random) -> Array:
    """Dirt."""
    image, draw = _canvas()
    for _ in range(random.integers(1, 12)):
        x, y = FINE * random.uniform(0, 1, 2) * SHAPE[::-1]
        draw.ellipse([x, y, x + random.uniform(0, 3), y + random.uniform(0, 3)], 255)
    return _reduced(image)


def _across(angle: float) -> Array:
    return Y * math.cos(angle) - X * math.sin(angle)


def _canvas() -> tuple[Image.Image, ImageDraw.ImageDraw]:
    image = Image.new("L", (FINE * SHAPE[1], FINE * SHAPE[0]))
    return image, ImageDraw.Draw(image)


def _reduced(image: Image.Image) -> Array:
    return np.asarray(image.reduce(FINE), np.float32) / 255
