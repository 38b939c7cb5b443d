"""The references CSV, as spreadsheets save it."""

import pytest

from cgap.errors import CgapError
from cgap_jobs.triaging.known import list_references

CLEAN = "path,camera\nfotos/été.jpg,Zoë’s phone\nfotos/b 2.jpg,007\n"  # noqa: RUF001


@pytest.fixture
def read(tmp_path):
    (tmp_path / "fotos").mkdir()
    for name in ("été.jpg", "b 2.jpg"):
        (tmp_path / "fotos" / name).write_bytes(b"photo")

    def read(data):
        (tmp_path / "known.csv").write_bytes(data.encode() if isinstance(data, str) else data)
        found = list_references(tmp_path / "known.csv")
        return [(camera, file.path.removeprefix(f"{tmp_path}/")) for camera, file in found]

    return read


@pytest.mark.parametrize(
    "data",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", "\r"),
        "sep=;\r\n" + CLEAN.replace(",", ";").replace("\n", ";;\r\n") + ";;;\r\n",
        "References of case 12\n\n" + CLEAN.replace("path,camera", " Path , CAMERA "),
        CLEAN.replace("/", "\\"),
        CLEAN.replace("é", "e\u0301").replace("ë", "e\u0308"),
        CLEAN + CLEAN,
        CLEAN.replace(" phone", "\u00a0phone\0"),
        'no,camera,path\n1,"Zoë\u2019s phone","fotos/été.jpg"\n\n2,007,fotos/b 2.jpg',
    ],
)
def test_every_spelling_gives_the_same_references(read, data):
    assert read(data) == [("007", "fotos/b 2.jpg"), ("Zoë\u2019s phone", "fotos/été.jpg")]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (CLEAN + "fotos/c.jpg,x\n", "line 4: no such file: fotos/c.jpg"),
        (CLEAN + "fotos/b 2.jpg\n", "line 4: the camera is empty"),
        ("file,label\nfotos/b 2.jpg,x\n", "header row"),
        (b"PK\x03\x04\x00\xff\x00\x81", "header row"),
        ("path,camera\n", "names no reference"),
    ],
)
def test_mistake_is_named(read, data, cause):
    with pytest.raises(CgapError, match=cause):
        read(data)
