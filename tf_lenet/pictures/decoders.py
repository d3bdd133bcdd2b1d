"""Opens the one picture in a file and finds its orientation, whatever state its metadata is in.

Pillow gives up on good pixels when it cannot parse a tag that we have no use for, such as the
resolution. So its JPEG, TIFF and AVIF decoders are kept away from those tags here.
"""

import io
import re
import struct
from collections.abc import Iterator
from typing import IO, Any, BinaryIO

from PIL import Image, ImageFile, TiffImagePlugin
from PIL.ExifTags import Base as Tag
from PIL.JpegImagePlugin import JpegImageFile

from tf_lenet.errors import LenetError
from tf_lenet.lazy import pillow_heif

# Pillow's other decoders, commonest first. It has more, but some of them run other programs.
FORMATS = ("PNG", "BMP", "GIF", "PPM", "WEBP", "JPEG2000", "ICO", "TGA")
# AVIF and HEIC share a container, which starts with a list of the brands that the file meets.
AVIF_BRANDS = re.compile(rb"avi[fs]")
HEIF_BRANDS = re.compile(rb"hei[cxms]|hev[cxms]|mif1|msf1")

# What each EXIF orientation asks a viewer to do. Number 1 asks for nothing.
TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class JpegPhoto(JpegImageFile):
    """A JPEG's main picture. Any gain map or depth map that a phone put after it is ignored."""

    def _read_dpi_from_exif(self) -> None:
        """Does nothing, as a resolution of the wrong type would stop the file from opening."""


class TiffPage(TiffImagePlugin.TiffImageFile):
    """A TIFF's only page, as it is stored: not turned, and not inverted if it is deep."""

    orientation: Any  # Whatever the tag holds, which may not be a number.
    white_is_zero: bool

    def _open(self) -> None:
        assert self.fp is not None
        is_page = [_is_page(tags) for tags in _tiff_directories(self.fp)]
        if sum(is_page) > 1:
            raise LenetError(
                f"This TIFF has {sum(is_page)} pages. Save each page as a file of its own."
            )
        self.fp.seek(0)
        super()._open()
        if any(is_page):
            self.seek(is_page.index(True))  # A thumbnail may come first.

    def _setup(self) -> None:
        tags = self.tag_v2
        self.orientation = tags.pop(Tag.Orientation, 1)
        tags.pop(Tag.ResolutionUnit, None)
        # Pillow inverts up to 8 bits itself. Deeper pictures it either leaves or refuses.
        is_deep = tags.get(Tag.BitsPerSample, (1,))[0] > 8
        self.white_is_zero = is_deep and tags.get(Tag.PhotometricInterpretation) == 0
        if self.white_is_zero:
            tags[Tag.PhotometricInterpretation] = 1
        if tags.get(Tag.Compression, 1) not in TiffImagePlugin.COMPRESSION_INFO:
            raise LenetError("This TIFF's compression is not a known one. Save it as a PNG.")
        try:
            super()._setup()
        except SyntaxError as error:
            if str(error) != "unknown pixel mode":
                raise
            raise LenetError(
                "This TIFF stores its pixels in a way that cannot be read, such as 64-bit floats"
                " or floats in colour. Save it as 8-bit or 16-bit grey or RGB."
            ) from error

    def load_end(self) -> None:
        """Does nothing, where Pillow would parse all the EXIF and turn the picture."""


def open_picture(file: BinaryIO) -> ImageFile.ImageFile:
    """Reads a file's header but not yet its pixels, and refuses several pages or frames."""
    file.seek(0)
    start = file.read(256)
    file.seek(0)
    brands = start[8 : int.from_bytes(start[:4])] if start[4:8] == b"ftyp" else b""
    if start.startswith(b"\xff\xd8"):
        return JpegPhoto(file)
    if start.startswith(tuple(TiffImagePlugin.PREFIXES)):
        return TiffPage(file)
    if AVIF_BRANDS.search(brands):
        image = Image.open(_avif_without_exif(file), formats=["AVIF"])
    elif HEIF_BRANDS.match(brands):
        # However many pictures it holds, it names one as primary.
        return pillow_heif.HeifImageFile(file)
    else:
        image = Image.open(file, formats=FORMATS)
    if (frames := getattr(image, "n_frames", 1)) > 1:
        raise LenetError(
            f"This is an animation of {frames} frames. Save each frame as a file of its own."
        )
    return image


def upright_turn(image: Image.Image) -> Image.Transpose | None:
    """The turn or flip that the picture's metadata asks for, if it asks for one intelligibly."""
    if image.format == "HEIF":  # Its decoder turns the picture itself.
        return None
    try:
        orientation = image.orientation if isinstance(image, TiffPage) else _orientation(image)
        if isinstance(orientation, bytes):  # It should be a number, but some write a byte or text.
            orientation = orientation[0]
        return TURNS.get(int(orientation))
    except Exception:  # Broken metadata fails in many ways, and none of them spoils the pixels.
        return None


def _orientation(image: Image.Image) -> Any:
    if image.info.get("exif"):
        image.info["exif"] = _only_orientation(image.info["exif"])
    return image.getexif().get(Tag.Orientation, 1)  # Pillow looks in XMP if EXIF does not say.


def _only_orientation(exif: bytes) -> bytes:
    """Hides the other tags, because Pillow stops reading at the first that points past the end.

    EXIF starts with its byte order and the place of its directory. That holds a count, and then
    12 bytes for each tag, which start with the tag's number.
    """
    exif = re.sub(rb"^(Exif\0\0)+", b"", exif)
    order = "<" if exif.startswith(b"II") else ">"
    (directory,) = struct.unpack_from(f"{order}I", exif, 4)
    (count,) = struct.unpack_from(f"{order}H", exif, directory)
    for at in range(directory + 2, directory + 2 + 12 * count, 12):
        if exif.startswith(struct.pack(f"{order}H", Tag.Orientation), at):
            # The new directory goes at the end, so that nothing which a tag points to moves.
            header = exif[:4] + struct.pack(f"{order}I", len(exif))
            return header + exif[8:] + struct.pack(f"{order}H12sI", 1, exif[at : at + 12], 0)
    return b""


def _avif_without_exif(file: BinaryIO) -> BinaryIO:
    """Renames the EXIF item, so that the decoder skips it. AVIF keeps its orientation elsewhere."""
    return io.BytesIO(re.sub(rb"(?s)(infe.{8,10})Exif", rb"\1skip", file.read(), count=1))


def _tiff_directories(file: IO[bytes]) -> Iterator[TiffImagePlugin.ImageFileDirectory_v2]:
    """Yields each picture's tags. Pillow's own count of them fails on a mask."""
    header = file.read(16)
    is_big_tiff = header[2] == 43
    tags = TiffImagePlugin.ImageFileDirectory_v2(header if is_big_tiff else header[:8])
    visited = {0}  # Each directory points to the next, and the last points to 0.
    while tags.next not in visited:
        visited.add(tags.next)
        file.seek(tags.next)
        tags.load(file)
        if Tag.ImageWidth not in tags:
            raise EOFError("A page is missing.")
        yield tags


def _is_page(tags: TiffImagePlugin.ImageFileDirectory_v2) -> bool:
    """Tells a page from a thumbnail or a mask, which an old tag or its successor marks as such."""
    thumbnail, mask, old_thumbnail = 0b001, 0b100, 2
    kind = tags.get(Tag.NewSubfileType)
    if isinstance(kind, int) and kind & (thumbnail | mask):
        return False
    return tags.get(Tag.SubfileType) != old_thumbnail
