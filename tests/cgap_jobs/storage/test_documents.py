import gzip
import hashlib
import io
import sys
import tracemalloc
import zipfile
import zlib

import numpy as np
import pikepdf
import pytest

import cgap_jobs
from cgap.reading.decoding import read_luma
from cgap_jobs.storage import archives, documents
from cgap_jobs.storage.archives import expand_bytes
from cgap_jobs.triaging.pool import list_files, measure_file, measure_pictures
from files import mail, mailbox, office_file, zipped
from simulated import jpeg, picture, saved


def contents(data):
    return {file.path: file.problem or read().read() for file, read in expand_bytes(data, "f")}


def pdf(*streams, **saving):
    """Of (bytes, dictionary) pairs."""
    document, buffer = pikepdf.new(), io.BytesIO()
    document.Root.Things = [document.make_stream(data, **facts) for data, facts in streams]
    document.save(buffer, compress_streams=False, **saving)
    return buffer.getvalue()


def image(data, *filters, side=512):
    name = pikepdf.Name
    facts = {"Subtype": name.Image, "Width": side, "Height": side, "BitsPerComponent": 8}
    return data, facts | {"ColorSpace": name.DeviceRGB, "Filter": [name(f) for f in filters]}


def test_pictures_in_containers_of_any_name_are_judged_and_verified(collection, tmp_path):
    own, foreign = (jpeg(0, 50 + n) for n in range(4)), jpeg(2, 250)
    (pool := tmp_path / "pool").mkdir()
    (pool / "letter").write_bytes(office_file(("word/media/1.jpeg", next(own))))
    (pool / "hidden.jpg").write_bytes(zipped([("report.xml", "<r/>"), ("a", next(own))]))
    (pool / "mail.txt").write_bytes(mail(("b.jpg", next(own)), ("c.jpg", foreign), ("d", b"text")))
    (pool / "scan.pdf").write_bytes(pdf(image(next(own), "/DCTDecode")))
    (pool / "plain.docx").write_bytes(plain := office_file())
    results = cgap_jobs.triage(pool, tmp_path / "case", known=collection[1]).results.to_pylist()
    rows = {row["path"].removeprefix(f"{pool}/"): row for row in results}
    assert {path: row["verdict"] for path, row in rows.items()} == {
        "hidden.jpg!/a": "match",
        "hidden.jpg!/report.xml": "unreadable",
        "letter!/word/media/1.jpeg": "match",
        "mail.txt!/b.jpg": "match",
        "mail.txt!/c.jpg": "no_match",
        "plain.docx": "unreadable",
        "scan.pdf!/image-3.jpg": "match",
    }
    assert rows["plain.docx"]["sha256"] == hashlib.sha256(plain).hexdigest()
    assert "holds no picture" in rows["plain.docx"]["reason"]
    assert cgap_jobs.verify(tmp_path / "case").changes == []
    (finding,) = cgap_jobs.identify(tmp_path / "case", pool / "letter")
    assert finding.camera == "camera0"


def test_pdf_gives_jpegs_unchanged_other_pictures_losslessly_and_attached_files():
    photo, pixels = jpeg(0, 0), picture(0, 1)
    data = pdf(
        image(zlib.compress(photo), "/FlateDecode", "/DCTDecode"),
        image(zlib.compress(pixels.tobytes()), "/FlateDecode"),
        image(b"broken", "/FlateDecode"),
        image(b"", side=20_000),
        (office_file(("a.jpg", photo)), {"Type": pikepdf.Name.EmbeddedFile}),
    )
    wrapped, lossless, broken, huge, attached = contents(data).values()
    assert wrapped == attached == photo
    assert np.array_equal(read_luma(lossless), pixels.convert("L"))
    assert "damaged" in broken and "too large" in huge


def test_mailbox_names_each_attachment_by_its_message():
    scan = saved(picture(0, 0), "PDF")
    found = contents(mailbox(mail(), mail(("é.jpg", jpeg(0, 0))), mail(("scan", scan))))
    assert list(found) == ["f!/2/é.jpg", "f!/3/scan!/image-3.jpg"]
    assert found["f!/2/é.jpg"] == jpeg(0, 0) and found["f!/3/scan!/image-3.jpg"] in scan


def test_files_that_only_resemble_containers_stay_whole(tmp_path):
    files = {"log.gz": gzip.compress(b"text" * 300), "note": b"From here on", "a.eml": mail()}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    listed = [(file.path, file.problem) for file in list_files([tmp_path])]
    assert listed == [(f"{tmp_path}/{name}", "") for name in sorted(files)]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"%PDF-1.7\nnothing more", "damaged"),
        (pdf(encryption=pikepdf.Encryption(user="a", owner="b")), "needs a password"),
        (mail(("a.jpg", bytes(300_000))), "its limit"),
        (office_file(("a.jpg", bytes(300_000))), "its limit"),
    ],
    ids=["damaged", "encrypted", "large mail", "large office file"],
)
def test_refused_document_has_one_row_with_its_hash_and_cause(data, cause, monkeypatch):
    monkeypatch.setattr(archives, "MOST_GROWTH", 0)
    monkeypatch.setattr(archives, "SPARE_BYTES", 100_000)
    ((photo, _),) = measure_pictures(data, "f")
    assert photo.failure == "unreadable" and cause in photo.reason
    assert photo.sha256 == hashlib.sha256(data).hexdigest()


@pytest.mark.parametrize(
    ("bug", "cause"),
    [
        ("ctypes.PyDLL(None).pause()", "did not finish in 1 s"),
        ("os.kill(os.getpid(), 9)", "crashed"),
        pytest.param(
            f"bytearray({documents.PARSER_MEMORY_BYTES})",
            "bytes of memory",
            marks=pytest.mark.skipif(sys.platform != "linux", reason="memory is capped on Linux"),
        ),
    ],
)
def test_parser_that_hangs_crashes_or_swells_costs_its_own_row(bug, cause, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(
        "import ctypes, email, os\n"
        "real = email.message_from_bytes\n"
        f"email.message_from_bytes = lambda data: {bug} if b'bug.jpg' in data else real(data)"
    )
    monkeypatch.syspath_prepend(tmp_path)
    seconds = {"did not finish in 1 s": lambda size: 1 if size < 5000 else 60}.get(cause)
    monkeypatch.setattr(documents, "decoding_seconds", seconds or documents.decoding_seconds)
    found = contents(zipped([("a", mail(("bug.jpg", b"1"))), ("b", mail(("b.jpg", jpeg(0, 0))))]))
    assert cause in found["f!/a"] and found["f!/b!/b.jpg"] == jpeg(0, 0)


def test_zip_member_that_understates_its_size_is_not_unpacked_at_once(tmp_path):
    data = bytearray(zipped([("a", bytes(30_000_000)), ("b", b"2" * 999)], zipfile.ZIP_LZMA))
    at = data.index(b"PK\1\2") + 24
    data[at : at + 4] = (2000).to_bytes(4, "little")
    (tmp_path / "a.zip").write_bytes(data)
    tracemalloc.start()
    try:
        bomb, sound = map(measure_file, list_files([tmp_path]))
        assert tracemalloc.get_traced_memory()[1] < 25_000_000
    finally:
        tracemalloc.stop()
    assert "damaged" in bomb.reason and sound.sha256 == hashlib.sha256(b"2" * 999).hexdigest()


def test_upload_gives_a_record_for_each_picture():
    photos = measure_pictures(office_file(("a.jpg", jpeg(0, 0)), ("b.png", b"broken")), "f")
    assert [(photo.path, bool(photo.residual)) for photo, _ in photos] == [
        ("f!/a.jpg", True),
        ("f!/b.png", False),
    ]
    assert next(measure_pictures(jpeg(0, 0), "g"))[0].residual
    assert "empty" in next(measure_pictures(b"", "h"))[0].reason
