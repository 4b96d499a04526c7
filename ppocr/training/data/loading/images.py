"""Reads images as a viewer shows them: upright, 8 bits a channel, transparency on white."""

from __future__ import annotations

import io
import os
import struct
import warnings

import cv2
import numpy as np
from PIL import Image, ImageOps

from ...runtime import downloads
from ..labels import databases
from ..labels.orientation import Header

MAX_PIXELS = 150_000_000
# What OpenCV reads correctly by itself.
PLAIN_MODES = {"JPEG": ("RGB", "L"), "MPO": ("RGB", "L"), "PNG": ("RGB", "L", "P", "1"), "BMP": ("RGB", "L", "P", "1")}
JPEG_START = b"\xff\xd8"
JPEG_END = b"\xff\xd9"
HEIF_BRANDS = (b"heic", b"heix", b"hevc", b"heim", b"heis", b"mif1", b"msf1")
JPEG_FRAMES = (0xFFC0, 0xFFC2)  # baseline and progressive

warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # MAX_PIXELS takes its place


class ImageError(ValueError):
    """The message says what is wrong with the image, without naming it."""


class UnknownFormat(ImageError):
    pass


def read_bytes(location: str | os.PathLike[str]) -> bytes:
    """The content of a file, of an http(s) address or of a database's record."""
    try:
        if databases.is_record(location):
            return databases.read_image(str(location)) or b""
        if isinstance(location, str) and downloads.is_url(location):
            return downloads.get(location, lambda response: response.content)
        with open(location, "rb", buffering=0) as file:
            return file.read()
    except (OSError, ValueError) as error:
        raise ImageError(downloads.cause_of(error)) from error


def size_of(location: str) -> tuple[int, int]:
    """Width and height as a viewer shows them, from the file's header."""
    try:
        is_file = not (downloads.is_url(location) or databases.is_record(location))
        return Header.of(location if is_file else io.BytesIO(read_bytes(location))).upright_size
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise ImageError(str(error)) from error


def decode(image: bytes | str | os.PathLike[str], ignore_orientation: bool = False) -> np.ndarray:
    """Height x width x 3 in BGR order, from a path, an address or a file's content."""
    content = plain_bytes(image if isinstance(image, bytes) else read_bytes(image), ignore_orientation)
    flags = cv2.IMREAD_COLOR | (cv2.IMREAD_IGNORE_ORIENTATION if ignore_orientation else 0)
    pixels = cv2.imdecode(np.frombuffer(content, np.uint8), flags)
    if pixels is None:
        raise ImageError("the file is damaged")
    return pixels


def plain_bytes(content: bytes, ignore_orientation: bool = False) -> bytes:
    """A file that any OpenCV decodes to the right pixels. An ordinary image is returned as it came."""
    if _is_ordinary_jpeg(content):
        return content
    try:
        with Image.open(io.BytesIO(content)) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            if not _is_plain(image):
                return _as_bitmap(image, ignore_orientation)
            if image.format in ("JPEG", "MPO") and not content.endswith(JPEG_END):
                image.load()  # raises if it is cut short, which OpenCV would fill with grey
            return content
    except Image.DecompressionBombError as error:
        raise ImageError(f"it has more than the limit of {MAX_PIXELS:,} pixels") from error
    except Image.UnidentifiedImageError as error:
        if not content:
            raise ImageError("the file is empty") from error
        if content[4:8] == b"ftyp" and content[8:12] in HEIF_BRANDS:
            raise UnknownFormat(
                "it is HEIC, which OpenCV and paddleocr cannot read. Convert it to JPEG; on an iPhone, Settings > "
                "Camera > Formats > Most Compatible saves JPEG"
            ) from error
        raise UnknownFormat(f"not an image, it begins {content[:24]!r}") from error
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise ImageError(f"the file is damaged: {error}") from error


def _is_ordinary_jpeg(content: bytes) -> bool:
    """False leaves the question to Pillow, which takes as long to open a text line as OpenCV does to decode it."""
    place = len(JPEG_START) if content.startswith(JPEG_START) and content.endswith(JPEG_END) else len(content)
    while place + 10 <= len(content) and content[place] == 0xFF:
        marker, length, bits, height, width, channels = struct.unpack_from(">HHBHHB", content, place)
        if marker in JPEG_FRAMES:
            return bits == 8 and channels in (1, 3) and 0 < height * width <= MAX_PIXELS
        place += 2 + length
    return False


def _is_plain(image: Image.Image) -> bool:
    if image.format == "PNG" and ("transparency" in image.info or "exif" in image.info):
        return False
    return image.mode in PLAIN_MODES.get(image.format or "", ())


def _as_bitmap(image: Image.Image, ignore_orientation: bool) -> bytes:
    if not ignore_orientation:
        image = ImageOps.exif_transpose(image) or image
    if image.mode.startswith(("I", "F")):
        image = _eight_bit(image)
    if image.mode in ("RGBA", "LA", "PA") or "transparency" in image.info:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return cv2.imencode(".bmp", cv2.cvtColor(np.asarray(image.convert("RGB")), cv2.COLOR_RGB2BGR))[1].tobytes()


def _eight_bit(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips at 255, which turns a 16-bit scan white."""
    pixels = np.nan_to_num(np.asarray(image))
    if image.mode != "F":
        pixels = pixels >> 8
    elif pixels.max() <= 1:
        pixels = np.rint(pixels * 255)
    return Image.fromarray(np.clip(pixels, 0, 255).astype(np.uint8))
