"""The attachments of a message, or of every message in a mailbox."""

import email
from collections.abc import Iterator
from email.errors import MessageError
from email.header import decode_header, make_header
from email.message import Message
from typing import BinaryIO

from cgap.reading.documents import Part


def attachments(message: bytes) -> Iterator[Part]:
    """Also inline pictures, and those of forwarded messages."""
    for number, part in enumerate(email.message_from_bytes(message).walk()):
        is_body = part.get_content_maintype() == "text" and not part.get_filename()
        if not is_body and isinstance(data := part.get_payload(decode=True), bytes):
            yield Part(_file_name(part) or f"part-{number}", data)


def mailbox_attachments(stream: BinaryIO) -> Iterator[Part]:
    """Each in a folder named for its message's number. A damaged message costs only itself."""
    for number, message in enumerate(_messages(stream), 1):
        try:
            parts = list(attachments(message))
        except (RecursionError, ValueError, LookupError) as error:
            yield Part(str(number), b"", f"damaged message: {error}")
        else:
            yield from (part._replace(name=f"{number}/{part.name}") for part in parts)


def _messages(stream: BinaryIO) -> Iterator[bytes]:
    # The standard library's `mailbox` needs a path, and opens it for writing.
    message = bytearray()
    for line in stream:
        if line.startswith(b"From ") and message:
            yield bytes(message)
            message.clear()
        message += line
    yield bytes(message)


def _file_name(part: Message) -> str:
    name = part.get_filename("")
    try:
        name = str(make_header(decode_header(name)))
    except (MessageError, ValueError, LookupError):
        name = name.encode("ascii", "replace").decode()
    return "".join(filter(str.isprintable, name)).strip("/")
