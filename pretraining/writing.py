"""Writes rows of characters as a hand or a printer would, and keeps track of which ink is whose."""

import math
import string
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from pretraining.glyphs import (
    MNIST_INK,
    MNIST_LINE,
    PEN_PATH,
    PRINT,
    SIDE,
    SIZE,
    SMALL_LETTER,
    Bank,
    Glyph,
)
from tf_lenet.arrays import Array
from tf_lenet.pictures.finder import OTHER, TURNED

Random = np.random.Generator
SHAPE = (64, 160)
Y, X = np.indices(SHAPE, np.float32)
CLEAN_PEN = 0.045  # Half a stroke's width over a digit's height, as MNIST has it.
SIGNS = (".", ",", "-")
# The least and greatest height of each, and how far below the row's middle it is, in digits.
PLACES = {
    "/": (1, 1.45, 0.05), "(": (1.15, 1.45, 0.06), ":": (0.45, 0.7, 0.17),
    "°": (0.25, 0.42, -0.35), "$": (1.05, 1.35, 0), SMALL_LETTER: (0.65, 0.8, 0.13),
}  # fmt: skip
PRINTED_SIGNS = {".": (0.12, 0.3, 0.41), ",": (0.3, 0.55, 0.5), "-": (0.3, 0.85, 0.1)}


class Hand(NamedTuple):
    """What stays the same along a row."""

    source: str
    height: float  # Pixels.
    stretch: float  # Of widths.
    slant: float
    pen: float  # Half a stroke's width, or what is added to an outline, in pixels.
    gap: float  # Between characters, as a share of the height. Below 0 they overlap.
    unsteady: float  # From 0 for print to 1.
    joins: float  # The chance that the pen stays down between two characters.
    font: float = 0  # In 0..1, among the fonts. Only its neighbours tell a slash from an italic 1.


class Written(NamedTuple):
    name: str  # One of the finder's classes.
    y: float  # Of its centre.
    x: float
    height: float
    width: float


@dataclass
class Page:
    ink: Array = field(default_factory=lambda: np.zeros(SHAPE, np.float32))
    # The characters alone, with an even pen: what the finder should recover.
    clean: Array = field(default_factory=lambda: np.zeros(SHAPE, np.float32))
    nearest: Array = field(default_factory=lambda: np.full(SHAPE, 2.5, np.float32))
    owners: Array = field(default_factory=lambda: np.full(SHAPE, -1, np.int8))  # Into `marks`.
    marks: list[Written] = field(default_factory=list)


def any_hand(height: float, random: Random) -> Hand:
    between = random.uniform
    if random.random() < 0.2:
        pen = height * random.choice([between(-0.015, 0.02), between(0, 0.075)])
        gap = random.choice([between(0.03, 0.25), between(0.2, 2)], p=[0.6, 0.4])
        stretch, slant = math.exp(between(-0.35, 0.45)), random.normal(0, 0.04)
        return Hand(PRINT, height, stretch, slant, pen, gap, 0, 0, random.random())
    source = random.choice([MNIST_INK, MNIST_LINE, PEN_PATH], p=[0.12, 0.43, 0.45])
    pen = between(-0.01, 0.03) if source == MNIST_INK else math.exp(between(-4.2, -2.5))
    gap = random.choice([between(-0.1, 0.12), between(0.05, 0.35), between(0.3, 2.2)])
    joins = between(0, 0.8) if gap < 0.35 and random.random() < 0.4 else 0
    stretch, slant = math.exp(random.normal(0.04, 0.22)), random.normal(0.1, 0.2)
    if source == PEN_PATH and random.random() < 0.2:  # As with a mouse, or a stencil.
        pen, gap = math.exp(between(-3.9, -2.6)), abs(gap) + 0.1
        return Hand(source, height, stretch, slant / 8, pen * height, gap, between(0, 0.2), 0)
    return Hand(source, height, stretch, slant, pen * height, gap, between(0.4, 1), joins)


def any_text(hand: Hand, random: Random) -> list[str]:
    printed = hand.source == PRINT
    others = random.choice([0, 0.2, 1], p=[0.5, 0.3, 0.2] if printed else [0.76, 0.14, 0.1])
    other = SMALL_LETTER if printed and random.random() < 0.5 else OTHER
    text: list[str] = []
    while len(text) < 20:
        if random.random() < (0.35 if printed else 0.18):
            text.append(random.choice(list("-.$("), p=[0.45, 0.25, 0.18, 0.12]))
        for _ in range(random.integers(1, 8)):
            repeat = text and text[-1] in "01" and random.random() < 0.3
            digit = text[-1] if repeat else string.digits[random.integers(10)]
            text.append(other if random.random() < others else digit)
            if random.random() < 0.13:
                text.append(random.choice(SIGNS, p=[0.55, 0.3, 0.15]))
            elif random.random() < (0.13 if printed else 0.03):
                text.append(random.choice(list("/:°("), p=[0.5, 0.24, 0.13, 0.13]))
        text.append(" ")
    return text


def write_row(
    page: Page, bank: Bank, hand: Hand, text: list[str], y: float, turn: int, random: Random
) -> None:
    """Along the height `y`, with each digit given `turn` quarter turns."""
    size, shake = hand.height, hand.unsteady
    rise, x = random.normal(0, 0.05 if shake else 0.08), random.uniform(0, 1.2) * size
    small_zeros = random.uniform(0.4, 0.85) if random.random() < 0.3 * shake else 1
    previous = None
    for character in text:
        if character == " ":
            x += size * random.uniform(0.3, 1.5)
            previous = None
            continue
        glyph, source = _pick(bank, hand, character, random)
        height = size * math.exp(random.normal(0, 0.11 * shake))
        stretch = hand.stretch * math.exp(random.normal(0, 0.13 * shake))
        drop, pen = size * random.normal(0, 0.06 * shake), hand.pen
        if source != hand.source and hand.source in (PRINT, MNIST_INK):
            pen += 0.055 * size
        if character == "0" and small_zeros < 1:
            height, stretch = height * small_zeros, stretch / small_zeros**0.7
            drop += (size - height) * random.uniform(0, 0.5)
        if character in SIGNS and source == PRINT:
            low, high, level = PRINTED_SIGNS[character]
            height, drop, pen = size * random.uniform(low, high), size * level, max(pen, 0)
        elif character in SIGNS:
            share, level = {
                ".": (random.uniform(0.02, 0.13), random.uniform(0.3, 0.5)),
                ",": (random.uniform(0.22, 0.42), random.uniform(0.42, 0.6)),
                "-": (random.uniform(0.25, 1), random.uniform(-0.1, 0.35)),
            }[character]
            height, stretch, drop = size * share, 1, size * level
            pen = max(pen, 0.5) * (random.uniform(1, 1.6) if character == "." else 1)
        elif character in PLACES:
            low, high, level = PLACES[character]
            height, drop = size * random.uniform(low, high), size * level + drop
            pen = max(pen, 0.5) * (1.3 if character == ":" else 1) if source == PEN_PATH else pen
        elif character == OTHER:
            height *= random.choice([1, random.uniform(0.55, 1)])
        angle = random.normal(0, 0.07 * shake) + rise + turn * math.pi / 2
        upright = glyph.height if turn % 2 else glyph.width * stretch
        width = height * upright + 2 * max(pen, 0)
        gap = size * (hand.gap + random.normal(0, 0.06 * shake) * (1 + max(hand.gap, 0)))
        if character in SIGNS or width < 0.3 * size:  # These would be lost inside a neighbour.
            x += max(0.1 * size - gap, 0) - (0.4 * max(gap, 0) if character in ".," else 0)
            gap = max(gap * (0.6 if character in ".," else 1), 0.1 * size)
        if x + 0.8 * width > SHAPE[1]:
            break
        centre = y + drop + rise * (x - SHAPE[1] / 2), x + width / 2 - hand.slant * drop
        mark = Written(_name(character, turn), *centre, height * glyph.height, width)
        slant = hand.slant + random.normal(0, 0.08 * shake)
        _draw(page, glyph, mark, (height, stretch, slant, angle), pen, source, hand, random)
        if previous and character.isdigit() and random.random() < hand.joins:
            _join(page, previous, mark, hand, random)
        previous = mark if character.isdigit() else None
        x += width + gap


def _pick(bank: Bank, hand: Hand, character: str, random: Random) -> tuple[Glyph, str]:
    source = hand.source
    if source in (MNIST_LINE, PEN_PATH):  # One hand has some forms from each.
        source = source if random.random() < 0.7 else random.choice([MNIST_LINE, PEN_PATH])
    if (source, character) not in bank:
        source = PEN_PATH
    glyphs = bank[source, character]
    is_of_font = source == PRINT and character not in (OTHER, SMALL_LETTER)
    return glyphs[int(len(glyphs) * (hand.font if is_of_font else random.random()))], source


def _name(character: str, turn: int) -> str:
    """Some digits look like a character even when they are turned."""
    if not turn or not character.isdigit():
        return OTHER if character in PLACES else character
    looks = {"0": "0", "1": "-"} if turn % 2 else dict(zip("012569 8", "012596 8", strict=True))
    return looks.get(character, TURNED)


def _draw(
    page: Page,
    glyph: Glyph,
    mark: Written,
    pose: tuple[float, float, float, float],
    pen: float,
    source: str,
    hand: Hand,
    random: Random,
) -> None:
    height, stretch, slant, angle = pose
    reach = 0.6 * height * max(stretch, 1) + max(pen, 0) + 3
    rows, columns = (
        slice(max(int(middle - far), 0), max(int(middle + far) + 1, 0))
        for middle, far in ((mark.y, reach), (mark.x, reach + abs(slant) * height / 2))
    )
    y, x = Y[rows, columns] - mark.y, X[rows, columns] - mark.x
    if not y.size:
        return
    cos, sin = math.cos(angle), math.sin(angle)
    y, x = cos * y - sin * x, sin * y + cos * x
    v, u = y * (SIZE / height), (x + slant * y) * (SIZE / height / stretch)
    # Slow waves bend the glyph, so that no two are alike.
    bend, phase = random.normal(0, 1.3 * hand.unsteady, 3), random.uniform(0, 7, 4).tolist()
    waves = np.sin(0.11 * v + phase[0]), np.sin(0.11 * u + phase[1]), np.sin(0.1 * v + phase[2])
    places = np.array([v + bend[1] * waves[1] + bend[2] * waves[2], u + bend[0] * waves[0]])
    places += (SIDE - 1) / 2
    distances = ndimage.map_coordinates(
        glyph.distances.astype(np.float32), places, order=1, mode="nearest"
    )
    distances += np.abs(places - places.clip(0, SIDE - 1)).sum(axis=0)  # Beyond the square.
    distances *= height / SIZE * math.sqrt(stretch)

    outlined = source in (PRINT, MNIST_INK)
    pen = pen if outlined else max(pen, 0.4)
    pressure = 1 - hand.unsteady * random.uniform(0, 0.3) * (
        1 + np.sin(0.2 * u * math.cos(phase[3]) + 0.2 * v * math.sin(phase[3]) + phase[0])
    )
    ink = (pen + 0.5 - distances).clip(0, 1) * pressure
    page.ink[rows, columns] = np.maximum(page.ink[rows, columns], ink)
    if not (2 < mark.y < SHAPE[0] - 2 and 1 < mark.x < SHAPE[1] - 1):
        return
    distances -= pen if outlined else max(pen, CLEAN_PEN * hand.height)
    page.clean[rows, columns] = np.maximum(page.clean[rows, columns], (0.5 - distances).clip(0, 1))
    own = distances < page.nearest[rows, columns]
    page.nearest[rows, columns][own] = distances[own]
    page.owners[rows, columns][own] = len(page.marks)
    page.marks.append(mark)


def _join(page: Page, first: Written, second: Written, hand: Hand, random: Random) -> None:
    """The line that a pen leaves from one digit to the next."""
    leaves = -0.42 if first.name in "058" else random.uniform(-0.4, 0.45)
    arrives = -0.42
    if second.name == "0" and random.random() < 0.3:  # Some join their zeros along the bottom.
        leaves = arrives = 0.42
    y0, y1 = first.y + leaves * first.height, second.y + arrives * second.height
    x0 = first.x + 0.2 * first.width - hand.slant * (y0 - first.y)
    x1 = max(second.x - hand.slant * (y1 - second.y), x0 + 1)
    along = (X[0] - x0) / (x1 - x0)
    columns = (along > 0) & (along < 1)
    along = along[columns]
    path = (
        y0
        + (y1 - y0) * along
        + random.uniform(0, 0.6) * (arrives < 0) * hand.height * along * (1 - along)
    )
    distances = np.abs(Y[:, columns] - path) / math.hypot(1, (y1 - y0) / (x1 - x0))
    line = (0.8 * max(hand.pen, 0.4) + 0.5 - distances).clip(0, 1) * random.uniform(0.4, 1)
    page.ink[:, columns] = np.maximum(page.ink[:, columns], line)
