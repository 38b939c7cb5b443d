"""Any format through Pillow, with the pixels as stored."""

import io
import warnings

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageFile

from cgap.reading.exif import Exif, read_exif
from cgap.reading.formats import MAX_PIXELS, check_pixels
from cgap.reading.heif_boxes import Container, turned_back
from cgap.reading.picture import Picture
from cgap.reading.window import Box, Window, sample_box

UNDO_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}

pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
# Pillow's own limit lies below a 200 MP phone photo.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
# Damaged metadata does not matter here, and a bad file gets a row, not a warning.
warnings.filterwarnings("ignore", module=r"PIL\.(Image|TiffImagePlugin|JpegImagePlugin)$")


def open_image(data: bytes, formats: tuple[str, ...]) -> ImageFile.ImageFile:
    image = Image.open(io.BytesIO(data), formats=formats)
    check_pixels(*image.size)
    return image


def open_as_stored(data: bytes, formats: tuple[str, ...]) -> tuple[Image.Image, Exif]:
    """The image, with any turn that loading applies undone, and its EXIF data."""
    image: Image.Image = open_image(data, formats)
    exif = read_exif(image)
    if image.format == "HEIF":
        container = Container(data)
        pixels = turned_back(np.asarray(image), container.properties[container.primary])
        image = Image.fromarray(pixels)
    elif image.format == "TIFF":
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        if orientation in UNDO_ORIENTATION:
            image = image.transpose(UNDO_ORIENTATION[orientation])
    return image, exif


def picture_of(image: Image.Image, exif: Exif) -> Picture:
    box = sample_box(*image.size)
    sample = Window(planes_in(image, box, "YCbCr"), box, *image.size, exif.model)
    return Picture(luma_of(image), sample, exif)


def luma_of(image: Image.Image) -> np.ndarray:
    return np.array(image if image.mode == "L" else _eight_bit_rgb(image).convert("L"))


def planes_in(image: Image.Image, box: Box, mode: str) -> np.ndarray:
    image = image.crop(box)
    if image.mode != mode:
        image = _eight_bit_rgb(image).convert(mode)
    return np.stack([np.asarray(band) for band in image.split()])


def _eight_bit_rgb(image: Image.Image) -> Image.Image:
    # Pillow's `convert` would clip deep grey pictures to white.
    if image.mode == "F" or image.mode.startswith("I"):
        values = np.nan_to_num(np.asarray(image, dtype=np.float32))
        white = 1 if image.mode == "F" else 65535
        image = Image.fromarray((values * (255 / white)).round().clip(0, 255).astype(np.uint8))
    return image if image.mode == "RGB" else image.convert("RGB")
