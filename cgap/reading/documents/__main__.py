"""A parser's own process: `KIND SECONDS BYTES < document > TAR`, within that time and memory."""

import faulthandler
import io
import os
import sys
import tarfile
from collections.abc import Iterator
from typing import BinaryIO

from cgap.reading.documents import MAIL, PDF, PROBLEM, REFUSED, Part


def main(kind: str, seconds: str, memory: str) -> None:
    # Its watchdog is a native thread, which a parser that holds the GIL cannot block.
    faulthandler.dump_traceback_later(
        float(seconds), exit=True, file=os.open(os.devnull, os.O_RDWR)
    )
    if sys.platform == "linux":
        import resource

        inherited, _ = resource.getrlimit(resource.RLIMIT_DATA)
        if not 0 <= inherited <= int(memory):
            resource.setrlimit(resource.RLIMIT_DATA, (int(memory), int(memory)))
    try:
        with tarfile.open(fileobj=sys.stdout.buffer, mode="w|") as tar:
            for name, data, problem in _parts(kind, sys.stdin.buffer):
                entry = tarfile.TarInfo(name)
                entry.size, entry.pax_headers = len(data), {PROBLEM: problem} if problem else {}
                tar.addfile(entry, io.BytesIO(data))
    except MemoryError:
        _refuse(f"the parser needs more than its limit of {int(memory):,} bytes of memory")
    except Exception as error:  # parsers raise every kind of error on damaged files
        _refuse(f"damaged or unsupported document: {' '.join(str(error).split())[:200]}")


def _parts(kind: str, stream: BinaryIO) -> Iterator[Part]:
    if kind == PDF:
        from cgap.reading.documents.pdf import pdf_parts

        return pdf_parts(stream)
    from cgap.reading.documents.mail import attachments, mailbox_attachments

    return attachments(stream.read()) if kind == MAIL else mailbox_attachments(stream)


def _refuse(reason: str) -> None:
    print(f"\n{reason}", file=sys.stderr, flush=True)
    os._exit(REFUSED)


if __name__ == "__main__":
    main(*sys.argv[1:])
