"""Listing and decoding picture files, and fitting a whole picture to a model's input."""

import io
import struct
import warnings
import zlib
from pathlib import Path

import numpy as np
import pillow_heif
import pytest
from drawing import coloured, enlarged, mnist, photographed, placed, scanned
from PIL import ExifTags, Image

from tf_lenet.errors import LenetError
from tf_lenet.pictures.files import MAX_PIXELS, WORKING_PIXELS, Picture, list_pictures, read_picture
from tf_lenet.pictures.whole import fit_whole

FIXTURES = Path(__file__).parent / "fixtures" / "pictures"
INK = placed(enlarged(mnist()[0], 3), (80, 120), at=(0.2, 0.7))
GREY = scanned(INK)[..., 0]


def read_back(image, path, **options):
    image.save(path, **options)
    return read_picture(path)


def difference(picture, grey):
    return np.abs(picture.pixels.mean(axis=2) - grey).mean()


def rgba(colour, alpha):
    return Image.fromarray(np.dstack([colour, colour, colour, alpha]).astype(np.uint8))


def png_that_claims(width, height):
    file = io.BytesIO()
    Image.new("L", (1, 1)).save(file, "PNG")
    png = file.getvalue()
    header = b"IHDR" + struct.pack(">II", width, height) + png[24:29]
    return png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]


def test_folders_expand_to_their_pictures_in_natural_order(tmp_path):
    wanted = ["2.PNG", "10.jpg", "a/1.heic", "B.tiff"]
    for name in [*wanted, ".DS_Store", "._2.jpg", "notes.txt", ".cache/3.png"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert list_pictures([tmp_path]) == [tmp_path / name for name in wanted]


def test_files_and_empty_folders_stay_listed_to_get_their_errors(tmp_path):
    missing, folder = list_pictures([str(tmp_path / "z.txt"), tmp_path])
    with pytest.raises(LenetError, match="No such file"):
        read_picture(missing)
    with pytest.raises(LenetError, match="folder holds no pictures"):
        read_picture(folder)


@pytest.mark.parametrize(
    "kind",
    "L.png 1.bmp P.gif RGB.webp CMYK.jpg LA.png RGBA.tiff L.pgm RGB.avif RGB.jp2 L.tga".split(),  # noqa: SIM905
)
def test_modes_and_formats_give_the_same_pixels(kind, tmp_path):
    picture = read_back(Image.fromarray(GREY).convert(Path(kind).stem), tmp_path / kind)
    assert picture.pixels.dtype == np.uint8
    assert picture.scale == 1
    assert difference(picture, GREY) < 3


def test_heic_is_read_and_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    sideways = pillow_heif.from_pillow(Image.fromarray(np.rot90(GREY)).convert("RGB"))
    sideways.save(tmp_path / "a.heic", exif=exif.tobytes())
    assert difference(read_picture(tmp_path / "a.heic"), GREY) < 3


@pytest.mark.parametrize(
    ("name", "levels"),
    [
        ("16.png", GREY.astype(np.uint16) * 257),
        ("big_endian.tiff", (GREY.astype(np.uint16) * 257).astype(">u2")),
        ("12.png", GREY.astype(np.uint16) * 16),
        ("float.tiff", GREY / np.float32(255)),
    ],
)
def test_deep_pictures_are_scaled_not_clipped(name, levels, tmp_path):
    picture = read_back(Image.fromarray(levels), tmp_path / name)
    assert np.abs(picture.pixels[..., 0].astype(int) - GREY).max() <= 1


@pytest.mark.parametrize("name", ["a.jpg", "a.tiff", "a.png"])
@pytest.mark.parametrize(
    ("orientation", "stored"),
    [(2, GREY[:, ::-1]), (3, np.rot90(GREY, 2)), (6, np.rot90(GREY)), (8, np.rot90(GREY, -1))],
)
def test_exif_orientation_is_undone(name, orientation, stored, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    assert difference(read_back(Image.fromarray(stored), tmp_path / name, exif=exif), GREY) < 3


@pytest.mark.parametrize("mode", ["RGBA", "LA"])
@pytest.mark.parametrize(("pen", "expected"), [(0, GREY), (255, 255 - GREY)])
def test_ink_only_in_the_alpha_channel_shows(mode, pen, expected, tmp_path):
    image = rgba(np.full_like(GREY, pen), 255 - GREY).convert(mode)
    assert difference(read_back(image, tmp_path / "a.png"), expected) < 1


def test_a_palettes_transparent_colour_is_not_ink(tmp_path):
    image = Image.fromarray((INK > 0.5).astype(np.uint8)).convert("P")
    image.putpalette([0, 0, 0] * 2)
    assert difference(read_back(image, tmp_path / "a.png", transparency=0), GREY) < 3


def test_a_sheet_with_a_transparent_margin_keeps_its_colour(tmp_path):
    image = rgba(np.pad(GREY, 9), np.pad(np.full_like(GREY, 255), 9))
    expected = np.pad(GREY, 9, constant_values=255)
    assert difference(read_back(image, tmp_path / "a.png"), expected) < 1


def test_a_large_picture_is_reduced_and_says_by_how_much():
    picture = read_picture(FIXTURES / "readable" / "7_12_megapixels.jpg")
    height, width, _ = picture.pixels.shape
    assert height * width <= WORKING_PIXELS
    assert (width * picture.scale, height * picture.scale) == (4000, 3000)


@pytest.mark.parametrize(
    ("name", "cause"),
    [("cut_short.jpg", "cut short"), ("text.png", "Not a picture"), ("zero_bytes.png", "empty")],
)
def test_bad_files_get_their_cause(name, cause):
    with pytest.raises(LenetError, match=cause) as error:
        read_picture(FIXTURES / "refused" / name)
    assert name not in str(error.value)


@pytest.mark.parametrize("extension", ["png", "bmp", "gif", "webp", "tiff", "heic"])
@pytest.mark.parametrize("share", [0.02, 0.6])
def test_every_format_says_when_it_is_cut_short(extension, share, tmp_path):
    whole = min((FIXTURES / "readable").glob(f"*.{extension}")).read_bytes()
    (tmp_path / "cut").write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(LenetError, match="cut short"):
        read_picture(tmp_path / "cut")


@pytest.mark.parametrize(
    ("rows", "cause"),
    [(10_000, "cut short"), (MAX_PIXELS // 20_000 + 1, "too large"), (10**6, "too large")],
)
def test_the_pixel_limit_admits_phones_and_leaves_pillow_alone(rows, cause, tmp_path):
    # These files hold no pixels, so "cut short" means that decoding was tried.
    (tmp_path / "a.png").write_bytes(png_that_claims(20_000, rows))
    limit = Image.MAX_IMAGE_PIXELS
    with warnings.catch_warnings(record=True) as caught, pytest.raises(LenetError, match=cause):
        warnings.simplefilter("always")
        read_picture(tmp_path / "a.png")
    assert not caught
    assert limit == Image.MAX_IMAGE_PIXELS


@pytest.mark.parametrize("invert", [False, True])
@pytest.mark.parametrize("background", [0.0, 1.0])
def test_whole_picture_gets_the_training_polarity_though_it_covers_the_border(invert, background):
    garment = np.zeros((28, 28, 1), np.uint8)
    garment[:, 2:26] = garment[6:22] = 230
    picture = Picture(255 - garment if invert else garment)
    expected = 255 - garment if background else garment
    assert np.array_equal(fit_whole(picture, (28, 28, 1), background), expected)


@pytest.mark.parametrize("paper", [(205, 198, 180), (110, 110, 110)])
def test_whole_photos_paper_becomes_the_background(paper):
    photo = photographed(coloured(placed(enlarged(mnist()[1], 4), (112, 112)), paper=paper), "even")
    fitted = fit_whole(Picture(photo), (28, 28, 1), 0.0)
    assert fitted[:2].max() < 10
    assert fitted.max() > 180


def test_whole_picture_keeps_its_proportions():
    square = np.pad(np.full((40, 40, 1), 255, np.uint8), ((8, 8), (36, 36), (0, 0)))
    rows, columns, _ = np.nonzero(fit_whole(Picture(square), (28, 28, 1), 0.0) > 127)
    assert (rows.min(), rows.max(), columns.min(), columns.max()) == (9, 18, 9, 18)


def test_whole_photograph_keeps_its_tones():
    photo = np.random.default_rng(0).integers(128, 256, (32, 32, 3), np.uint8)
    assert np.array_equal(fit_whole(Picture(photo), (32, 32, 3), None), photo)
    assert np.array_equal(
        fit_whole(Picture(photo[..., :1]), (32, 32, 3), None), photo[..., [0] * 3]
    )
