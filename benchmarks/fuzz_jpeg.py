"""Coverage-guided fuzzing of the JPEG header code. Needs atheris; options go to libFuzzer.

python benchmarks/fuzz_jpeg.py CORPUS -max_total_time=60
"""

import io
import sys
from pathlib import Path

import atheris
from PIL import Image

with atheris.instrument_imports(include=["cgap.reading.jpeg"]):
    from cgap.reading.jpeg import keep_rows, parse_frame


def check(data: bytes) -> None:
    frame = parse_frame(data)
    top = frame.height // 2 if frame else 0
    rows, first = keep_rows(data, top, top + 8)
    assert 0 <= first <= top and len(rows) <= len(data)
    if rows != data and (cut := parse_frame(rows)):
        assert cut.width == frame.width and top + 8 <= first + cut.height <= frame.height


if __name__ == "__main__":
    (corpus := Path(sys.argv[1])).mkdir(exist_ok=True)
    for number, options in enumerate([{}, {"progressive": True}, {"restart_marker_blocks": 1}]):
        Image.new("RGB", (16, 400)).save(buffer := io.BytesIO(), "JPEG", **options)
        (corpus / f"seed{number}").write_bytes(buffer.getvalue())
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()
