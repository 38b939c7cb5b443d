"""The pictures and attached files of a PDF, named by their object numbers.

Every stored picture counts, also one that no page shows. A JPEG comes out byte for byte.
"""

import io
from collections.abc import Iterator
from typing import BinaryIO

import pikepdf
from PIL import Image

from cgap.errors import Unreadable
from cgap.reading.documents import Part
from cgap.reading.formats import MAX_PIXELS, check_pixels

CODECS = {"/DCTDecode": "jpg", "/JPXDecode": "jp2"}
Image.MAX_IMAGE_PIXELS = MAX_PIXELS


def pdf_parts(stream: BinaryIO) -> Iterator[Part]:
    try:
        pdf = pikepdf.open(stream)
    except pikepdf.PasswordError as error:
        raise Unreadable("the PDF needs a password") from error
    except pikepdf.PdfError as error:
        # Its message starts with the stream's address.
        raise Unreadable(str(error).rpartition(">")[2].lstrip(": ")) from error
    streams = [one for one in pdf.objects if isinstance(one, pikepdf.Stream)]
    masks = {
        mask.objgen for one in streams if isinstance(mask := one.get("/SMask"), pikepdf.Stream)
    }
    for one in streams:
        number = one.objgen[0]
        try:
            if one.get("/Type") == "/EmbeddedFile":
                yield Part(f"file-{number}", one.read_bytes())
            elif _is_picture(one) and one.objgen not in masks:
                suffix, data = _picture(one)
                yield Part(f"image-{number}.{suffix}", data)
        except MemoryError:
            raise
        except Exception as error:  # one damaged picture must not cost the others
            cause = str(error) if isinstance(error, Unreadable) else "damaged or unsupported"
            yield Part(f"image-{number}", b"", f"cannot be taken out of its PDF: {cause}")


def _is_picture(stream: pikepdf.Stream) -> bool:
    """Stencils and scans in pure black and white hold no sensor noise."""
    is_bilevel = stream.get("/ImageMask") or stream.get("/BitsPerComponent") == 1
    return stream.get("/Subtype") == "/Image" and not is_bilevel


def _picture(stream: pikepdf.Stream) -> tuple[str, bytes]:
    image = pikepdf.PdfImage(stream)
    check_pixels(image.width, image.height)
    *outer, last = image.filters or [""]
    if last in CODECS:
        if outer:
            stream.Filter = pikepdf.Array(map(pikepdf.Name, outer))
            stream.DecodeParms = pikepdf.Array(image.decode_parms[: len(outer)])
        return CODECS[last], stream.read_bytes() if outer else stream.read_raw_bytes()
    # Uncompressed, so that its hash does not depend on a compressor's version.
    pixels, buffer = image.as_pil_image(), io.BytesIO()
    (pixels if pixels.mode in ("L", "P") else pixels.convert("RGB")).save(buffer, "BMP")
    return "bmp", buffer.getvalue()
