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
from tf_lenet.pictures import files
from tf_lenet.pictures.files import MAX_PIXELS, WORKING_PIXELS, Picture, list_pictures, read_picture
from tf_lenet.pictures.whole import fit_whole

FIXTURES = Path(__file__).parent / "fixtures" / "pictures"
INK = placed(enlarged(mnist()[0], 3), (80, 120), at=(0.2, 0.7))
GREY = scanned(INK)[..., 0]
Tag = ExifTags.Base
BYTE, TEXT, SHORT, LONG, FRACTION, FLOAT = 1, 2, 3, 4, 5, 11  # The types of TIFF and EXIF tags.
WITH_EXIF = ["a.jpg", "a.png", "a.webp", "a.avif", "a.heic", "a.tiff"]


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
    return png[:8] + chunk(b"IHDR", struct.pack(">II", width, height) + png[24:29]) + png[33:]


def chunk(name, data):
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))


def write_png(path, samples, bits, transparent=()):
    """Pillow cannot write 16-bit colour, or grey of 2 or 4 bits."""
    height, width, bands = np.atleast_3d(samples).shape
    all_bits = np.unpackbits(samples.astype(">u2").reshape(height, -1, 1).view(np.uint8), axis=2)
    rows = np.packbits(all_bits[..., -bits:].reshape(height, -1), axis=1)
    header = struct.pack(">IIBB3x", width, height, bits, {1: 0, 2: 4, 3: 2, 4: 6}[bands])
    path.write_bytes(
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR", header)
        + (chunk(b"tRNS", np.array(transparent, ">u2").tobytes()) if transparent else b"")
        + chunk(b"IDAT", zlib.compress(np.pad(rows, ((0, 0), (1, 0))).tobytes()))
        + chunk(b"IEND", b"")
    )
    return path


def directory(tags, at, order="<", is_last=True):
    """TIFF tags to stand at offset `at`. Each is a short number, or (type, count, bytes)."""
    entries = values = b""
    values_at = at + 6 + 12 * len(tags)
    for tag, value in sorted(tags.items()):
        kind, count, data = (
            (SHORT, 1, struct.pack(f"{order}H", value)) if isinstance(value, int) else value
        )
        if len(data) > 4:
            data, values = struct.pack(f"{order}I", values_at + len(values)), values + data
        entries += struct.pack(f"{order}HHI4s", tag, kind, count, data)
    following = 0 if is_last else values_at + len(values)
    count, following = struct.pack(f"{order}H", len(tags)), struct.pack(f"{order}I", following)
    return count + entries + following + values


def write_tiff(path, *pictures, order="<", deflate=False):
    """Each picture is its samples and the tags that differ from the usual."""
    body, directories = b"", []
    for samples, tags in pictures:
        height, width, bands = np.atleast_3d(samples).shape
        strip = samples.astype(samples.dtype.newbyteorder(order)).tobytes()
        strip = zlib.compress(strip) if deflate else strip
        usual = {
            Tag.ImageWidth: width,
            Tag.ImageLength: height,
            Tag.BitsPerSample: 8 * samples.itemsize,
            Tag.Compression: 8 if deflate else 1,
            Tag.PhotometricInterpretation: 2 if bands == 3 else 1,
            Tag.StripOffsets: 8 + len(body),
            Tag.SamplesPerPixel: bands,
            Tag.StripByteCounts: len(strip),
            Tag.SampleFormat: {"u": 1, "i": 2, "f": 3}[samples.dtype.kind],
        }
        directories.append(usual | tags)
        body += strip
    data = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HI", 42, 8 + len(body)) + body
    for tags in directories:
        data += directory(tags, len(data), order, is_last=tags is directories[-1])
    path.write_bytes(data)
    return path


def write_with_exif(path, grey, exif, orientation=1):
    """Swaps `exif` in for a sound block of its size, which the encoders would otherwise mend."""
    sound = Image.Exif()
    sound[Tag.ImageDescription] = "x" * 200
    if path.suffix == ".avif":  # Its encoder moves the orientation out of the EXIF.
        stand_in = sound.tobytes()[6:]
        sound[Tag.Orientation] = orientation
    else:
        sound[Tag.Orientation] = orientation
        stand_in = sound.tobytes()[6:]
    exif = exif.ljust(len(stand_in), b"\0")
    image = Image.fromarray(grey).convert("RGB")
    image = pillow_heif.from_pillow(image) if path.suffix == ".heic" else image
    image.save(path, exif=sound.tobytes())
    data = path.read_bytes()
    if path.suffix == ".png":
        stand_in, exif = chunk(b"eXIf", stand_in), chunk(b"eXIf", exif)
    at = data.index(stand_in[:16])
    path.write_bytes(data[:at] + exif + data[at + len(exif) :])
    return path


def write_sideways(path, tags):
    tags = {Tag.Orientation: 6} | tags
    if path.suffix == ".tiff":
        return write_tiff(path, (np.rot90(GREY), tags))
    return write_with_exif(path, np.rot90(GREY), b"II*\0\x08\0\0\0" + directory(tags, 8), 6)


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


@pytest.mark.parametrize("name", WITH_EXIF)
@pytest.mark.parametrize(
    "tags",
    [
        {Tag.XResolution: (TEXT, 3, b"72\0"), Tag.ResolutionUnit: 3},
        {Tag.XResolution: (BYTE, 1, b"H"), Tag.ResolutionUnit: 2},
        {Tag.Software: (FLOAT, 1, struct.pack("<f", 1.5))},
        {Tag.XMLPacket: 7},
        {ExifTags.IFD.GPSInfo: (TEXT, 3, b"no\0")},
        {ExifTags.IFD.Interop: 8},
    ],
)
def test_a_tag_of_the_wrong_type_does_not_stop_a_photo_being_turned(name, tags, tmp_path):
    assert difference(read_picture(write_sideways(tmp_path / name, tags)), GREY) < 3


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp"])
def test_a_tag_that_points_past_the_end_does_not_hide_the_orientation(name, tmp_path):
    path = write_sideways(tmp_path / name, {Tag.Make: (FLOAT, 4, b"LGE\0")})
    assert difference(read_picture(path), GREY) < 3


@pytest.mark.parametrize("name", WITH_EXIF)
@pytest.mark.parametrize(
    "six",
    [
        (BYTE, 1, b"\6"),
        (TEXT, 2, b"6\0"),
        (SHORT, 2, b"\6\0\0\0"),
        (LONG, 1, b"\6\0\0\0"),
        (FRACTION, 1, struct.pack("<II", 6, 1)),
    ],
)
def test_an_orientation_of_an_odd_type_is_understood(name, six, tmp_path):
    path = write_sideways(tmp_path / name, {Tag.Orientation: six})
    assert difference(read_picture(path), GREY) < 3


@pytest.mark.parametrize("name", ["a.jpg", "a.tiff"])
@pytest.mark.parametrize("nonsense", [0, 9, (TEXT, 3, b"up\0"), (FRACTION, 1, bytes(8))])
def test_a_meaningless_orientation_leaves_the_picture_as_stored(name, nonsense, tmp_path):
    path = write_sideways(tmp_path / name, {Tag.Orientation: nonsense})
    assert difference(read_picture(path), np.rot90(GREY)) < 3


@pytest.mark.parametrize("name", WITH_EXIF[:-1])
@pytest.mark.parametrize("exif", [b"rubbish", b"II*\0\xff\xff\xff\xff", b"MM\0*\0\0\0\x08\xff"])
def test_broken_exif_does_not_spoil_good_pixels(name, exif, tmp_path):
    assert difference(read_picture(write_with_exif(tmp_path / name, GREY, exif)), GREY) < 3


@pytest.mark.parametrize(
    ("black", "white", "dtype"),
    [
        *[(0, white, np.float32) for white in (1.02, 3, 100, 260)],
        *[(0, white, np.uint16) for white in (260, 1023, 4200, 16383, 17000)],
        (-1, 1, np.float32),
        (-0.42, 2.82, np.float32),
        (-9, 0.1, np.float32),
        (-32768, 32767, np.int16),
        (0, 2**32 - 1, np.uint32),
    ],
)
def test_any_range_of_levels_keeps_its_contrast(black, white, dtype, tmp_path):
    levels = (black + GREY / 255 * (white - black)).round(4).astype(dtype)
    assert difference(read_picture(write_tiff(tmp_path / "a", (levels, {}))), GREY) < 1


@pytest.mark.parametrize(("level", "grey"), [(0, 0), (0.2, 51), (-1, 0), (200, 200), (51400, 200)])
def test_a_deep_picture_within_a_usual_range_keeps_its_tone(level, grey, tmp_path):
    path = write_tiff(tmp_path / "a", (np.full((9, 9), level, np.float32), {}))
    assert difference(read_picture(path), grey) == 0


@pytest.mark.parametrize("step", [4, 257])
def test_deep_colour_is_scaled_like_deep_grey(step, tmp_path):
    colour = np.dstack([GREY, GREY // 2, GREY // 3]).astype(np.uint16)
    for path in (
        write_png(tmp_path / "png", colour * step, 16),
        write_tiff(tmp_path / "little", (colour * step, {})),
        write_tiff(tmp_path / "big", (colour * step, {}), order=">"),
        write_tiff(tmp_path / "deflated", (colour * step, {}), order=">", deflate=True),
    ):
        assert np.abs(read_picture(path).pixels - colour.astype(int)).max() <= 1, path.name


@pytest.mark.parametrize("deflate", [False, True])
@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(
    ("black", "dtype"),
    [(255, np.uint8), (4095, np.uint16), (65535, np.uint16), (32767, np.int16), (1, np.float32)],
)
def test_white_is_zero_tiffs_are_not_inverted(black, dtype, order, deflate, tmp_path):
    picture = ((1 - GREY / 255) * black).astype(dtype), {Tag.PhotometricInterpretation: 0}
    path = write_tiff(tmp_path / "a", picture, order=order, deflate=deflate)
    assert difference(read_picture(path), GREY) < 1


def test_a_sound_tiff_of_an_unknown_kind_is_not_called_damaged(tmp_path):
    with pytest.raises(LenetError, match=r"64-bit floats.*Save it as 8-bit"):
        read_picture(write_tiff(tmp_path / "a", (GREY[:40] / 255, {})))
    with pytest.raises(LenetError, match="compression is not a known one"):
        read_picture(write_tiff(tmp_path / "a", (GREY, {Tag.Compression: 50002})))


def test_grey_with_premultiplied_alpha_is_read(tmp_path):
    picture = np.dstack([0 * GREY, 255 - GREY]), {Tag.ExtraSamples: 1}
    assert difference(read_picture(write_tiff(tmp_path / "a", picture)), GREY) < 1


@pytest.mark.parametrize(
    ("bits", "bands", "ink", "clear"),
    [
        (1, 1, 1, 0),
        (1, 1, 0, 1),
        (2, 1, 0, 1),
        (4, 1, 0, 1),
        (8, 1, 1, 0),
        *[(16, bands, *levels) for bands in (1, 3) for levels in [(0, 1), (5140, 0), (5140, 5141)]],
    ],
)
def test_a_pngs_transparent_level_is_paper_at_every_depth(bits, bands, ink, clear, tmp_path):
    samples = np.dstack([np.where(INK > 0.5, ink, clear)] * bands)
    picture = read_picture(write_png(tmp_path / "a", samples, bits, [clear] * bands))
    pen = round(255 * ink / (2**bits - 1))
    assert difference(picture, np.where(INK > 0.5, pen, 255 if pen < 128 else 0)) == 0


@pytest.mark.parametrize("bands", [1, 3])
def test_a_sixteen_bit_alpha_channel_shows_dark_ink_on_white(bands, tmp_path):
    samples = np.dstack([np.full(INK.shape, 20 * 257)] * bands + [INK * 65535])
    assert difference(read_picture(write_png(tmp_path / "a", samples, 16)), 255 - 235 * INK) < 0.1


@pytest.mark.parametrize("name", ["a.avif", "a.heic"])
def test_the_brand_that_avif_and_heic_share_opens_both(name, tmp_path):
    data = write_with_exif(tmp_path / name, GREY, b"").read_bytes()
    (tmp_path / name).write_bytes(data[:8] + b"mif1" + data[12:])
    assert difference(read_picture(tmp_path / name), GREY) < 3
    (tmp_path / name).write_bytes(data[:8] + b"mif1" + data[12:100])
    with pytest.raises(LenetError, match="cut short"):
        read_picture(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "options", "unit"),
    [
        ("a.tiff", {}, "page"),
        ("a.tiff", {"big_tiff": True}, "page"),
        *[(f"a.{extension}", {}, "frame") for extension in ("gif", "png", "webp", "avif")],
    ],
)
def test_several_pages_or_frames_are_counted_and_refused(name, options, unit, tmp_path):
    first, *others = (Image.fromarray(grey) for grey in (GREY, GREY[::-1], 255 - GREY))
    with pytest.raises(LenetError, match=f"3 {unit}s. Save each {unit} as a file"):
        read_back(first, tmp_path / name, save_all=True, append_images=others, **options)


def test_a_tiffs_thumbnails_and_masks_are_no_pages(tmp_path):
    page = GREY, {Tag.NewSubfileType: 2}
    thumbnail = GREY[::4, ::4], {Tag.NewSubfileType: 1, Tag.Orientation: 3}
    old_thumbnail = GREY[::4, ::4], {Tag.SubfileType: 2}
    mask = GREY, {Tag.NewSubfileType: 4, Tag.PhotometricInterpretation: 4, Tag.BitsPerSample: 1}
    for pictures in [page, thumbnail, mask], [thumbnail, mask, page], [page, old_thumbnail]:
        assert difference(read_picture(write_tiff(tmp_path / "a", *pictures)), GREY) == 0
    with pytest.raises(LenetError, match="has 2 pages"):
        read_picture(write_tiff(tmp_path / "a", page, thumbnail, mask, page))


def test_a_tiff_that_lost_its_second_page_is_cut_short(tmp_path):
    path = write_tiff(tmp_path / "a", (GREY, {}), (GREY, {}))
    path.write_bytes(path.read_bytes()[:-110])
    with pytest.raises(LenetError, match="cut short"):
        read_picture(path)


def test_a_phones_extra_pictures_are_ignored(tmp_path):
    photo, extra = Image.fromarray(GREY), Image.fromarray(255 - GREY)
    mpo = read_back(photo, tmp_path / "a.mpo", save_all=True, append_images=[extra])
    assert difference(mpo, GREY) < 3
    heic = pillow_heif.from_pillow(extra)
    heic.add_from_pillow(photo)
    assert difference(read_back(heic, tmp_path / "a.heic", primary_index=1), GREY) < 3


@pytest.mark.parametrize("kind", ["L.png", "LA.png", "RGB.bmp", "RGBA.png", "L.tiff"])
def test_a_mask_of_zeros_and_ones_is_refused(kind, tmp_path):
    mask = Image.fromarray((INK > 0.5).astype(np.uint8)).convert(Path(kind).stem)
    with pytest.raises(LenetError, match="Multiply it by 255"):
        read_back(mask, tmp_path / kind)


def test_zeros_and_ones_that_show_are_read(tmp_path):
    paper = (INK < 0.5).astype(np.uint8)
    palette = Image.fromarray(paper).convert("P")
    palette.putpalette([0, 0, 0, 255, 255, 255])
    bits, deep = Image.fromarray(paper > 0), Image.fromarray(paper.astype(np.uint16))
    for image in palette, bits, deep, rgba(paper, 255 - 255 * paper):
        assert difference(read_back(image, tmp_path / "a.png"), 255 * paper) == 0


@pytest.mark.parametrize("name", ["a.png", "a.gif", "a.tiff", "a.jpg", "a.bmp", "a.ico"])
def test_a_changed_byte_gives_a_picture_or_a_lenet_error(name, tmp_path):
    Image.fromarray(GREY[:16, :16]).save(tmp_path / name)
    assert difference(read_picture(tmp_path / name), GREY[:16, :16]) < 3
    data = (tmp_path / name).read_bytes()
    places, refused = range(min(len(data), 150)), 0
    for at in places:
        (tmp_path / name).write_bytes(data[:at] + b"\x0b" + data[at + 1 :])
        try:
            assert read_picture(tmp_path / name).pixels.dtype == np.uint8
        except LenetError:
            refused += 1
    assert 0 < refused < len(places)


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
    with warnings.catch_warnings(record=True) as caught, pytest.raises(LenetError, match=cause):
        warnings.simplefilter("always")
        read_picture(tmp_path / "a.png")
    assert not caught
    assert Image.MAX_IMAGE_PIXELS == 2**30 // 4 // 3  # Pillow's own.


def whole(picture, shape, background):
    return fit_whole(picture.pixels[None], shape, background)[0]


@pytest.mark.parametrize("invert", [False, True])
@pytest.mark.parametrize("background", [0.0, 1.0])
def test_whole_picture_gets_the_training_polarity_though_it_covers_the_border(invert, background):
    garment = np.zeros((28, 28, 1), np.uint8)
    garment[:, 2:26] = garment[6:22] = 230
    picture = Picture(255 - garment if invert else garment)
    expected = 255 - garment if background else garment
    assert np.array_equal(whole(picture, (28, 28, 1), background), expected)


@pytest.mark.parametrize("paper", [(205, 198, 180), (110, 110, 110)])
def test_whole_photos_paper_becomes_the_background(paper):
    photo = photographed(coloured(placed(enlarged(mnist()[1], 4), (112, 112)), paper=paper), "even")
    fitted = whole(Picture(photo), (28, 28, 1), 0.0)
    assert fitted[:2].max() < 10
    assert fitted.max() > 180


def test_whole_picture_keeps_its_proportions():
    square = np.pad(np.full((40, 40, 1), 255, np.uint8), ((8, 8), (36, 36), (0, 0)))
    rows, columns, _ = np.nonzero(whole(Picture(square), (28, 28, 1), 0.0) > 127)
    assert (rows.min(), rows.max(), columns.min(), columns.max()) == (9, 18, 9, 18)


def test_whole_photograph_keeps_its_tones():
    photo = np.random.default_rng(0).integers(128, 256, (32, 32, 3), np.uint8)
    assert np.array_equal(whole(Picture(photo), (32, 32, 3), None), photo)
    assert np.array_equal(whole(Picture(photo[..., :1]), (32, 32, 3), None), photo[..., [0] * 3])


def test_the_short_way_gives_what_the_long_one_does_for_whole_and_damaged_files(monkeypatch):
    def outcome(data):
        try:
            return files.decode_picture(data).pixels.tolist()
        except LenetError as error:
            return str(error)

    random, samples = np.random.default_rng(0), []
    for channels, format in (1, "PNG"), (3, "PNG"), (4, "PNG"), (1, "JPEG"), (3, "JPEG"):
        for options in {}, {"progressive": True, "dpi": (72, 72)}:
            pixels = random.integers(0, 256, (9, 12, channels), np.uint8)
            Image.fromarray(pixels.squeeze()).save(file := io.BytesIO(), format, **options)
            whole = file.getvalue()
            assert files.decode_simple(whole)
            places = random.integers(len(whole), size=25)
            samples += [whole, *(whole[:at] for at in places[:5])]
            samples += [whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :] for at in places]
    short = list(map(outcome, samples))
    monkeypatch.setattr(files, "decode_simple", lambda data: None)
    assert short == list(map(outcome, samples))
