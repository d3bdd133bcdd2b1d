"""A short way to the pixels of small PNG and JPEG files that hold nothing else.

For a data set's thumbnail, Pillow spends several times longer on the header, in Python, than on the
pixels. So the few facts that its decoders need are read here. Anything unusual gives None, and
takes the long way, which has the same result.
"""

import struct
import zlib

from PIL import Image

MAX_SIDE = 256
PNG_START = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
# By the header's last five bytes: 8 bits, the colour type, and no interlacing.
PNG_MODES = {b"\x08\0\0\0\0": "L", b"\x08\x02\0\0\0": "RGB", b"\x08\x06\0\0\0": "RGBA"}
IDLE_CHUNKS = {b"pHYs", b"sRGB", b"gAMA", b"cHRM", b"tIME", b"bKGD"}  # Pillow ignores them too.
JPEG_MODES = {1: "L", 3: "RGB"}
IDLE_SEGMENTS = {0xE0, 0xDB, 0xC4, 0xDD, 0xFE}  # JFIF, tables and comments; not EXIF or Adobe's.
FRAMES = {0xC0, 0xC2}  # Baseline and progressive.


def decode_simple(data: bytes) -> Image.Image | None:
    try:
        if data.startswith(PNG_START):
            return _png(data)
        return _jpeg(data) if data.startswith(b"\xff\xd8") else None
    except (ValueError, struct.error):
        return None


def _png(data: bytes) -> Image.Image | None:
    """Each chunk is its length, its name, its contents and a checksum."""
    size, mode = struct.unpack_from(">II", data, 16), PNG_MODES.get(data[24:29])
    if mode is None or not 0 < min(size) <= max(size) <= MAX_SIDE or not _is_sound(data, 8, 13):
        return None
    at, packed = 33, b""
    while True:
        length, name = struct.unpack_from(">I4s", data, at)
        if name == b"IEND":
            return Image.frombytes(mode, size, packed, "zip", mode)
        if (name != b"IDAT" and name not in IDLE_CHUNKS) or not _is_sound(data, at, length):
            return None
        packed += data[at + 8 : at + 8 + length] if name == b"IDAT" else b""
        at += 12 + length


def _is_sound(data: bytes, at: int, length: int) -> bool:
    end = at + 8 + length
    return zlib.crc32(data[at + 4 : end]).to_bytes(4) == data[end : end + 4]


def _jpeg(data: bytes) -> Image.Image | None:
    """Each segment is 0xFF, its kind, and its length. The pixels follow the kind 0xDA."""
    at, frame = 2, None
    while True:
        start, kind, length = struct.unpack_from(">BBH", data, at)
        if start != 0xFF or kind not in IDLE_SEGMENTS | FRAMES:
            break
        if kind in FRAMES:
            frame = struct.unpack_from(">BHHB", data, at + 4)
        at += 2 + length
    if (start, kind) != (0xFF, 0xDA) or frame is None:
        return None
    bits, height, width, channels = frame
    if (
        bits != 8
        or channels not in JPEG_MODES
        or not 0 < min(height, width) <= max(height, width) <= MAX_SIDE
    ):
        return None
    return Image.frombytes(
        JPEG_MODES[channels], (width, height), data, "jpeg", JPEG_MODES[channels], ""
    )
