"""Made-up pictures of writing, with the right answers for each."""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from pretraining import papers
from pretraining.glyphs import Bank
from pretraining.writing import SHAPE, Page, Random, X, Y, any_hand, any_text, write_row
from tf_lenet.arrays import Array
from tf_lenet.pictures.finder import CLASSES
from tf_lenet.pictures.levels import darkness, standing_out

MAX_MARKS = 32
BRIGHTEST = 1.5  # The input that 255 stands for.


class Scene(NamedTuple):
    image: Array  # uint8 SHAPE: the finder's input.
    ink: Array  # uint8 SHAPE: the marks alone.
    owners: Array  # int8, half of SHAPE: the mark that each place belongs to, or -1.
    marks: Array  # [MAX_MARKS, 3]: y, x and class, which is -1 where there is no mark.


def make_scene(bank: Bank, random: Random) -> Scene:
    page = Page()
    kind = random.choice(
        ["rows", "strip", "wrong size", "negative", "things"], p=[0.48, 0.36, 0.06, 0.03, 0.07]
    )
    size = math.exp(random.uniform(math.log(14), math.log(31)))
    if kind == "wrong size":  # Such writing is read at another level of the pyramid.
        size = random.choice([random.uniform(3, 8), random.uniform(48, 130)], p=[0.3, 0.7])
    rows = [] if kind == "things" else _write(page, bank, size, kind == "strip", random)
    grey = _photograph(page, rows, size, kind, random)

    window = _crop(page, size, random) if kind == "strip" or random.random() < 0.15 else np.s_[:, :]
    dark, inside = darkness(grey[window]), np.zeros(SHAPE, bool)
    inside[window] = True
    image = np.zeros(SHAPE, np.float32)
    stronger_elsewhere = random.choice([1, random.uniform(1, 7)], p=[0.8, 0.2])
    image[window] = standing_out(dark, dark.max() * stronger_elsewhere)

    marks = np.full((MAX_MARKS, 3), -1, np.float32)
    for index, mark in enumerate(page.marks[:MAX_MARKS] if kind in ("rows", "strip") else []):
        if inside[int(mark.y), int(mark.x)]:
            marks[index] = mark.y, mark.x, CLASSES.index(mark.name)
    kept = inside & np.isin(page.owners, np.flatnonzero(marks[:, 2] >= 0))
    return Scene(
        np.rint(image.clip(0, BRIGHTEST) * (255 / BRIGHTEST)).astype(np.uint8),
        np.rint(page.clean * kept * 255).astype(np.uint8),
        np.where(kept, page.owners, -1)[::2, ::2].astype(np.int8),
        marks,
    )


def _write(
    page: Page, bank: Bank, size: float, alone: bool, random: Random
) -> list[tuple[float, slice]]:
    """Returns each row's height on the page, and which marks are its own."""
    pitch = size * random.uniform(1.25, 2.2)
    heights = np.arange(
        random.uniform(0.4, 1) * min(size, 40), SHAPE[0] - 0.2 * min(size, 40), pitch
    )
    turn = random.choice([0, 1, 2, 3], p=[0.91, 0.035, 0.02, 0.035])
    rows = []
    for y in [SHAPE[0] / 2 + random.normal(0, 3)] if alone else heights.tolist():
        hand = any_hand(size, random)
        text = any_text(hand, random)
        if turn:
            text = [character for character in text if character.isdigit()]
        if random.random() < 0.15:
            text = text[: random.integers(1, 4)]
        first = len(page.marks)
        write_row(page, bank, hand, text, y, turn, random)
        rows.append((y, slice(first, len(page.marks))))
        if len(page.marks) > 100:
            break
    return rows


def _photograph(
    page: Page, rows: list[tuple[float, slice]], size: float, kind: str, random: Random
) -> Array:
    """Grey levels, 0..255. The strengths of all but the ink are shares of the ink's."""
    between, chance = random.uniform, random.random
    contrast = random.choice([between(0.12, 0.5), between(0.5, 0.98)])
    layers = [page.ink]
    if chance() < (0.75 if kind == "strip" else 0.15):
        layers.append(papers.guilloche(random) * between(0.08, 0.6))
    elif chance() < 0.3:
        layers.append(papers.ruling(size, random) * between(0.1, 0.8))
    for y, own in rows:
        if chance() < (0.4 if kind == "strip" else 0.1):
            below = y + size * between(0.35, 0.8) * random.choice([1, -1.2], p=[0.85, 0.15])
            line = papers.straight_line(below, SHAPE[1] / 2, random.normal(0, 0.03), random)
            layers.append(line * between(0.3, 1.2))
        elif page.marks[own] and chance() < 0.14 and size < 50:
            layers.append(papers.boxes(page.marks[own], size, random) * between(0.4, 1.2))
    if kind != "strip" and chance() < 0.15:
        angle = math.pi / 2 + random.normal(0, 0.1)
        layers.append(
            papers.straight_line(32, between(0, SHAPE[1]), angle, random) * between(0.2, 1.2)
        )
    if chance() < 0.2:
        layers.append(papers.specks(random) * between(0.2, 0.9))
    if chance() < 0.1:  # What shows through from overleaf.
        layers.append(ndimage.uniform_filter(page.ink[::-1, ::-1], 2) * between(0.05, 0.25))
    if kind == "things" and chance() < 0.55:  # A sheet on a desk, or the negative of that.
        sheet = papers.sheet(random)
        desk = 1 - between(0, 0.4) * random.choice(
            [papers.guilloche(random), papers.things(random)]
        )
        layers = [
            between(0.3, 1)
            * ((1 - sheet) * desk if chance() < 0.5 else np.maximum(sheet, 1 - desk))
        ]
        layers.append(sheet * papers.ruling(between(3, 12), random) * between(-0.3, 0.3, 1).clip(0))
    elif kind == "things" or chance() < 0.15:  # They lie beside the writing, not over it.
        clear = 1 - ndimage.uniform_filter(ndimage.maximum_filter(page.clean, 13), 3)
        layers.append(papers.things(random) * clear * between(0.5, 1 / contrast))
    if kind == "things" and chance() < 0.5:
        layers.append(papers.clouds(math.exp(between(0.5, 2.5)), random).clip(0) * chance())

    light = between(120, 255) * (1 + between(0, 0.15) * papers.clouds(between(15, 80), random))
    if chance() < 0.15:  # A shadow's edge.
        angle = between(0, 2 * math.pi)
        across = (Y - between(0, 64)) * math.cos(angle) + (X - between(0, 160)) * math.sin(angle)
        light *= 1 - between(0.1, 0.6) * (across / between(1, 12)).clip(0, 1)
    grey = light * np.prod([(1 - contrast * layer).clip(0) for layer in layers], axis=0)
    grey = ndimage.gaussian_filter(grey.astype(np.float32), between(0.2, 0.8))
    if chance() < 0.75:
        grain = random.standard_normal(SHAPE, np.float32) + papers.clouds(between(1.5, 4), random)
        grey += grain * light * contrast * math.exp(between(-5, -2.7))
    return (255 - grey if kind == "negative" else grey).clip(0, 255).astype(np.float32)


def _crop(page: Page, size: float, random: Random) -> tuple[slice, slice]:
    """Close round the writing, as a field of a form is cut out."""
    if not page.clean.any():
        return np.s_[:, :]
    inked = page.clean > 0.5
    spans = []
    for axis in 1, 0:
        places = np.flatnonzero(inked.any(axis=axis)).tolist() or [20, 40]
        before, after = np.rint(size * random.uniform(-0.04, 0.6, 2)).astype(int).tolist()
        start = max(places[0] - before, 0)
        spans.append(slice(start, max(places[-1] + after + 1, start + 4)))
    return spans[0], spans[1]
