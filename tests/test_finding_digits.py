"""Finding digits in pictures. What is cut out is compared with what was drawn."""

from dataclasses import replace
from pathlib import Path

import drawing as draw
import numpy as np
import pytest
from drawing import BLACK, BLUE, BOARD, CHALK, PENCIL, coloured, photographed, placed, scanned
from helpers import mnist
from scipy import ndimage

from tf_lenet.errors import LenetError
from tf_lenet.pictures import writing
from tf_lenet.pictures.files import Picture, read_picture
from tf_lenet.pictures.measures import stroke_widths
from tf_lenet.reading.characters import characters_in

FIXTURES = Path(__file__).parent / "fixtures" / "pictures"
PAGE = (240, 320)
LIGHTS = ["even", "deep shadow", "vignette", "hard shadow", "hand's shadow", "table"]
PAPERS = {
    "ruled": draw.ruled(PAGE, 35),
    "askew": draw.ruled(PAGE, 35, slope=0.08),
    "squared": draw.ruled(PAGE, 25, slope=-0.03, squared=True),
    "black lines": draw.ruled(PAGE, 35, colour=BLACK),
    "margin line": draw.with_margin_line(draw.ruled(PAGE, 35)),
}
ONE = draw.strokes([(0.5, 0), (0.5, 1)], size=60)


def find_digits(picture):
    characters, _ = characters_in(picture, mnist().info)
    return [replace(c, image=c.image[..., 0]) for c in characters if c.image is not None]


def digits_in(pixels):
    return find_digits(Picture(pixels))


def likeness(image, source):
    """Their correlation at the best of small shifts. Two different 3s get about 0.7."""
    image, source = (ndimage.gaussian_filter(a.astype(float), 0.7) for a in (image, source))
    shifts = [(down, right) for down in (-1, 0, 1) for right in (-1, 0, 1)]
    return max(np.corrcoef(np.roll(image, s, (0, 1)).flat, source.flat)[0, 1] for s in shifts)


def assert_reads_as(pixels, sources, at_least=0.9):
    digits = digits_in(pixels)
    assert len(digits) == len(sources)
    for digit, source in zip(digits, sources, strict=True):
        assert likeness(digit.image, source) > at_least


def on_page(source, zoom=4):
    return placed(draw.enlarged(source, zoom), PAGE)


@pytest.mark.parametrize("path", sorted((FIXTURES / "readable").iterdir()), ids=lambda p: p.name)
def test_readable_files_give_digits_in_mnists_form(path):
    digits = find_digits(read_picture(path))
    assert len(digits) == len(path.name.split("_")[0])
    for digit in digits:
        assert (digit.image.shape, digit.image.dtype) == ((28, 28), np.uint8)
        assert 19 <= max(draw.cropped(digit.image > 127).shape) + 1 <= 22
        assert np.allclose(ndimage.center_of_mass(digit.image), 14, atol=0.51)
        assert digit.image.max() > 240
        assert 10 < digit.image.mean() < 70


@pytest.mark.parametrize("name", ["blank.png", "empty_paper.jpg"])
def test_files_without_ink_say_so(name):
    with pytest.raises(LenetError, match="No ink"):
        find_digits(read_picture(FIXTURES / "refused" / name))


@pytest.mark.parametrize("invert", [False, True])
def test_mnist_images_come_back_as_they_were(invert):
    unchanged = 0
    for source in draw.mnist():
        (digit,) = digits_in((255 - source if invert else source)[..., None])
        unchanged += np.abs(digit.image.astype(int) - source).max() < 16
    assert unchanged >= 990


@pytest.mark.parametrize("light", LIGHTS)
@pytest.mark.parametrize(("pen", "paper"), [(BLACK, draw.PAPER), (BLUE, (255, 255, 255))])
def test_lighting_is_taken_away(light, pen, paper):
    for source in draw.mnist()[:2]:
        assert_reads_as(photographed(coloured(on_page(source), pen, paper), light), [source])


@pytest.mark.parametrize(("pen", "paper"), [(PENCIL, draw.PAPER), (CHALK, BOARD)])
def test_rough_strokes_stay_one_digit(pen, paper):
    roughness = np.random.default_rng(0).uniform(0.3, 1, PAGE)
    for source in draw.mnist()[:3]:
        scene = coloured(on_page(source) * roughness, pen, paper)
        assert_reads_as(photographed(scene, "vignette"), [source])


@pytest.mark.parametrize("paper", PAPERS)
def test_ruling_is_taken_away(paper):
    for source in draw.mnist()[:2]:
        assert_reads_as(photographed(coloured(on_page(source), BLUE, PAPERS[paper])), [source])


@pytest.mark.parametrize(
    ("paper", "light"),
    [*((paper, "slope") for paper in PAPERS), *(("plain", light) for light in LIGHTS)],
)
def test_empty_paper_has_no_ink(paper, light):
    scene = PAPERS.get(paper, coloured(np.zeros(PAGE)))
    with pytest.raises(LenetError, match="No ink"):
        digits_in(photographed(scene, light))


def test_a_thin_pen_is_thickened():
    for source in draw.mnist()[:5]:
        (digit,) = digits_in(scanned(placed(draw.thinned(draw.enlarged(source, 10)), PAGE)))
        assert likeness(digit.image, source) > 0.75
        # Merely reduced, the line would be a third of a pixel wide. MNIST's are about 2.
        assert 1.7 < stroke_widths(digit.image[None] / 255)[0] < 2.6


def test_a_thick_marker_is_not_taken_for_a_shadow():
    for source in draw.mnist()[:3]:
        ink = ndimage.grey_dilation(on_page(source, 10), 8)
        assert_reads_as(photographed(coloured(ink), "deep shadow"), [source], at_least=0.85)


def test_specks_are_ignored_though_darker_than_the_pencil():
    specks = ndimage.binary_dilation(np.random.default_rng(0).random(PAGE) < 2e-4).astype(float)
    source = draw.mnist()[1]
    assert_reads_as(
        photographed(coloured(specks, BLACK, coloured(on_page(source), PENCIL))), [source]
    )
    with pytest.raises(LenetError, match="No ink"):
        digits_in(photographed(coloured(specks)))


def test_the_box_of_a_small_digit_in_a_corner_is_in_the_originals_pixels():
    ink = draw.enlarged(draw.mnist()[0], 1)
    (digit,) = find_digits(Picture(scanned(placed(ink, PAGE, at=(1, 1))), scale=4))
    height, width = ink.shape
    assert np.allclose(digit.box, 4 * np.array([320 - width, 240 - height, 320, 240]), atol=4)
    assert all(type(side) is int for side in digit.box)


@pytest.mark.parametrize("invert", [False, True])
@pytest.mark.parametrize("zoom", [1, 4])
def test_tightly_cropped_digits(invert, zoom):
    for source in draw.mnist()[:25]:  # Six of them are 1s.
        ink = draw.enlarged(source, zoom)
        assert_reads_as(scanned(1 - ink if invert else ink), [source], at_least=0.85)


@pytest.mark.parametrize("count", [2, 3, 6, 10])
@pytest.mark.parametrize("gap", [7, 40])
def test_a_row_is_read_left_to_right(count, gap):
    sources = draw.mnist()[count : 2 * count]
    row = draw.side_by_side([draw.enlarged(source, 3) for source in sources], gap)
    digits = digits_in(photographed(coloured(np.pad(row, 25))))
    closest = [np.argmax([likeness(digit.image, each) for each in sources]) for digit in digits]
    assert closest == list(range(count))


def test_a_row_of_ones_is_neither_one_digit_nor_ruling():
    ones = [draw.enlarged(draw.mnist()[row], 3) for row in (3, 6, 8, 14)]
    assert len(digits_in(scanned(np.pad(draw.side_by_side(ones, gap=8), 10)))) == 4
    for gap in 8, 16, 40:  # Bars as even as ruling are counted rightly, or else doubted.
        bars = digits_in(scanned(np.pad(draw.side_by_side([ONE] * 4, gap), 10)))
        assert len(bars) == 4 or not all(bar.clear for bar in bars)


def test_several_rows_are_read_from_the_top():
    sources = draw.mnist()[:6]
    rows = [
        placed(draw.side_by_side([draw.enlarged(source, 2) for source in row], 15), (60, 200))
        for row in (sources[:3], sources[3:5], sources[5:])
    ]
    assert_reads_as(scanned(np.vstack(rows)), sources)


@pytest.mark.parametrize(
    "lines",
    [
        [[(0.2, 0.1), (0.15, 0.45), (0.6, 0.55), (0.6, 0.9), (0.1, 1)], [(0.4, 0.03), (0.9, 0)]],
        [[(0.2, 0.2), (0.15, 0.5), (0.6, 0.6), (0.6, 0.9), (0.1, 1)], [(0.2, 0), (0.8, 0)]],
        [[(0.2, 0), (0, 0.55), (0.45, 0.55)], [(0.62, 0.1), (0.62, 1)]],
        [[(0, 0), (0.55, 0)], [(0.7, 0), (0.3, 1)], [(0.2, 0.5), (0.8, 0.5)]],
        [[(0.3, 0), (0, 0.3), (0, 0.7), (0.3, 1)], [(0.4, 0), (0.7, 0.3), (0.7, 0.7), (0.4, 1)]],
    ],
    ids=["5, bar beside", "5, bar above", "open 4", "crossed 7", "0 in halves"],
)
def test_separate_strokes_stay_one_digit_alone_and_in_a_row(lines):
    ink = draw.strokes(*lines, size=60, pen=4)
    assert ndimage.label(ink, np.ones((3, 3)))[1] > 1
    (digit,) = digits_in(scanned(np.pad(ink, 20)))
    assert np.allclose(digit.box, (20, 20, 20 + ink.shape[1], 20 + ink.shape[0]), atol=5)
    row = digits_in(scanned(np.pad(draw.side_by_side([ONE, ink, ink, ONE], 16), 20)))
    names, name = "".join(str(each.chances.argmax()) for each in row), digit.chances.argmax()
    # An open 4's stem is as far from its hook as from the next digit, so that row may be doubted.
    assert names == f"1{name}{name}1" or (name == 4 and not any(each.clear for each in row))


def test_too_many_marks_are_refused(monkeypatch):
    sheet = scanned(np.tile(draw.mnist()[1] / 255, (10, 20)))
    assert len(digits_in(sheet)) == 200
    monkeypatch.setattr(writing, "MAX_MARKS", 199)
    with pytest.raises(LenetError, match="Over 199"):
        digits_in(sheet)


@pytest.mark.parametrize("shape", [(1, 1), (1, 90), (90, 1), (2, 2), (3, 300)])
def test_pictures_too_small_to_hold_a_digit_are_refused(shape):
    with pytest.raises(LenetError):
        digits_in(np.random.default_rng(0).integers(0, 256, (*shape, 1), np.uint8))
