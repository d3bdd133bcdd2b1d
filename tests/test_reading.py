"""Whole numbers, on the papers that people write them on, and doubt where it is due."""

import string
from pathlib import Path

import drawing as draw
import matplotlib
import numpy as np
import pytest
from drawing import BLUE, coloured, photographed, placed, scanned
from helpers import mnist
from PIL import Image, ImageDraw, ImageFont

import tf_lenet
from tf_lenet.pictures import finder

FONT = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans-Bold.ttf")
# Of MNIST's test images, which neither network was trained on.
ROWS = dict(zip(string.digits, [10, 2, 35, 30, 4, 15, 21, 0, 61, 12], strict=True))
SIGNS = {
    ".": np.pad(np.ones((10, 10)), ((68, 0), (0, 0))),
    ",": np.pad(draw.strokes([(0.4, 0), (0.4, 0.5), (0, 1)], size=26, pen=8), ((80, 0), (0, 0))),
    "-": np.ones((8, 48)),
    " ": np.zeros((1, 50)),
    "K": draw.strokes([(0, 0), (0, 1)], [(0.7, 0), (0, 0.5), (0.7, 1)], size=76),
    "+": draw.strokes([(0, 0.5), (1, 0.5)], [(0.5, 0), (0.5, 1)], size=50),
}


@pytest.fixture(scope="module")
def model():
    return tf_lenet.load("pretrained")


def glyph(character):
    if character in SIGNS:
        return SIGNS[character]
    return draw.enlarged(mnist().test_images[ROWS[character], ..., 0], 4)


def written(text, gap=14):
    rows = [
        placed(draw.side_by_side(list(map(glyph, row)), gap), (130, 900), (0.5, 0))
        for row in text.split("\n")
    ]
    return draw.cropped(np.vstack(rows))


def photo(ink, margin=50):
    return photographed(coloured(np.pad(ink, margin)))


def boxed(ink):
    box = placed(ink, (112, 100))
    box[:3] = box[-3:] = box[:, :3] = box[:, -3:] = 1
    return box


def on_a_desk(ink, tone, degrees):
    page = Image.fromarray(coloured(placed(ink, (500, 700))).astype(np.uint8)).convert("RGBA")
    page = page.rotate(degrees, Image.Resampling.BILINEAR, expand=True)
    y, x = np.indices((900, 1200))
    wood = (tone + 15 * np.sin(y / 7 + 3 * np.sin(x / 150)))[..., None] * [1, 0.8, 0.6]
    desk = Image.fromarray(wood.astype(np.uint8))
    desk.paste(page, (200, 150), page)
    ImageDraw.Draw(desk).rounded_rectangle((420, 600, 510, 950), 45, (200, 140, 110))  # A finger.
    return photographed(np.asarray(desk))


@pytest.mark.parametrize("text", ["3.5", "-12", "0,75", "12 345", "2048\n96\n-7.25"])
def test_rows_spaces_and_signs_are_kept(model, text):
    result = model.read(photo(written(text)))
    assert (result["text"], result["sure"]) == (text, True)
    assert "".join(digit["text"] for digit in result["digits"]) == "".join(
        filter(str.isdigit, text)
    )


def printed(text, size=60):
    page = Image.new("RGB", (size * (len(text) + 1), 2 * size), "white")
    ImageDraw.Draw(page).text((size // 2, size // 3), text, "black", ImageFont.truetype(FONT, size))
    return page


@pytest.mark.parametrize(
    "text", ["12 34 56", "3.5 4.2", "1 000 000", "5 -3", "1101", ".5", "1,200", "1, 2, 3"]
)
def test_print_keeps_its_single_spaces(model, text):
    assert model.read(printed(text))["text"] == text


@pytest.mark.parametrize("text", ["12/05/2027", "3/4", "9:45", "21°", "$45", "(250)"])
def test_other_punctuation_is_never_taken_for_digits_with_confidence(model, text):
    assert not model.read(printed(text))["sure"]


def test_a_lighter_row_and_a_smaller_number_are_not_lost(model):
    light = np.vstack(
        [np.pad(written("472"), 30)[:, :260], 0.2 * np.pad(written("958"), 30)[:, :260]]
    )
    assert model.read(scanned(light))["text"] == "472\n958"
    tag = printed("472 ", 140)
    tag.paste(printed("95", 50), (400, 90))
    assert model.read(tag)["text"] == "472 95"


def test_evenly_spread_digits_are_one_number(model):
    assert model.read(photo(written("9107", gap=100)))["text"] == "9107"


@pytest.mark.parametrize("text", ["2000", "3586", "4925"])
def test_digits_that_touch_are_read_on_a_cheques_pattern(model, text):
    ink = np.zeros((130, 400))
    left = 20
    for each in map(glyph, text):
        part = ink[24 : 24 + len(each), left : left + each.shape[1]]
        np.maximum(part, each, out=part)
        left += each.shape[1] - 4
    y, x = np.indices(ink.shape)
    waves = 0.3 * (np.sin(y / 1.8 + 4 * np.sin(x / 70)) > 0.3)
    assert model.read(scanned(np.maximum(0.8 * ink, waves)))["text"] == text


@pytest.mark.parametrize("text", ["7", "4096"])
def test_boxes_are_not_ink(model, text):
    form = np.hstack([boxed(glyph(digit)) for digit in text])
    assert model.read(scanned(np.pad(form, 25)))["text"] == text


@pytest.mark.parametrize(("tone", "degrees"), [(50, 8), (170, -5)])
def test_a_page_on_a_desk_is_read_and_an_empty_one_is_never_sure(model, tone, degrees):
    assert model.read(on_a_desk(written("8652"), tone, degrees))["text"] == "8652"
    try:
        assert not model.read(on_a_desk(np.zeros((1, 1)), tone, degrees))["sure"]
    except tf_lenet.LenetError as error:
        assert "found" in str(error)


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_turned_sheet_is_read_and_its_boxes_are_in_the_picture_as_given(model, turns):
    ink = np.rot90(np.pad(written("4732\n375"), ((40, 150), (200, 40))), -turns)
    result = model.read(scanned(ink))
    assert (result["text"], result["turned"]) == ("4732\n375", 90 * turns)
    inside = sum(
        ink[top:bottom, left:right].sum()
        for left, top, right, bottom in (d["box"] for d in result["digits"])
    )
    assert inside > 0.97 * ink.sum()


def test_faint_pencil_on_squared_paper_and_bold_print(model):
    paper = draw.ruled((240, 420), 24, 0.02, squared=True, colour=(185, 185, 180))
    assert (
        model.read(photographed(coloured(placed(written("2604"), (240, 420)), draw.PENCIL, paper)))[
            "text"
        ]
        == "2604"
    )
    page = Image.new("RGB", (520, 110), "white")
    ImageDraw.Draw(page).text(
        (20, 20), "1234567890", BLUE, ImageFont.truetype(FONT, 60), stroke_width=1
    )
    assert model.read(page)["text"] == "1234567890"


def test_a_mark_that_is_no_digit_is_a_question_and_loses_no_other(cli, model):
    Image.fromarray(photo(written("42+7K"))).save("sum.png")
    result = model.read("sum.png")
    assert (result["text"], result["sure"]) == ("42?7?", False)
    assert [digit["sure"] for digit in result["digits"]] == [True] * 3
    assert "NOT SURE" in cli("predict", "--checkpoint=pretrained", "sum.png").out
    frames = model.plot("reading", "sum.png").axes[0].patches
    assert [frame.get_linestyle() for frame in frames] == ["-", "-", "--", "-", "--"]
    with pytest.raises(tf_lenet.LenetError, match="No digit"):
        model.read(photo(written("K")))


def test_the_checkpoints_model_names_the_digits_and_a_quarrel_with_the_finder_is_doubt():
    model = tf_lenet.load("pretrained")
    for name in "w_fc3", "b_fc3":
        model.weights[name] = np.roll(model.weights[name], 1, axis=-1)
    result = model.read(photo(written("305")))
    assert (result["text"], result["sure"]) == ("416", False)


def test_noise_is_never_sure(model):
    random = np.random.default_rng(0)
    for side, zoom in (28, 1), (60, 5), (300, 2):
        pixels = np.kron(
            random.integers(0, 256, (side, side), np.uint8), np.ones((zoom, zoom), np.uint8)
        )
        try:
            assert not model.read(pixels)["sure"]
        except tf_lenet.LenetError as error:
            assert "found" in str(error)


def test_the_finder_computes_in_numpy_what_it_was_trained_to_in_tensorflow():
    from pretraining.finder_steps import TENSORFLOW

    images = np.random.default_rng(0).random((2, 24, 40), np.float32)
    weights = {
        name: array.astype(np.float32) for name, array in np.load(finder.WEIGHTS_FILE).items()
    }
    expected = finder.forward(images[..., None], weights, TENSORFLOW)
    for ours, theirs in zip(finder.run_finder(images), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-3, rtol=1e-4)


def test_made_up_scenes_hold_what_their_labels_say(model):
    from pretraining import extra_digits, glyphs, scenes

    random = np.random.default_rng(5)
    bank = glyphs.make_bank(mnist().train_images[:200], mnist().train_labels[:200], 1, random)
    made = scenes.Scene(
        *map(np.stack, zip(*(scenes.make_scene(bank, random) for _ in range(40)), strict=True))
    )
    images, labels = extra_digits.cut_out(made, random)
    assert len(labels) > 100
    assert model.evaluate(images, labels)["accuracy"] > 0.8
