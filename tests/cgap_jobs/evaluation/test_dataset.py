import pytest
from PIL import ExifTags, Image

from cgap.errors import CgapError
from cgap_jobs.evaluation.dataset import open_dataset


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


@pytest.mark.parametrize(
    ("layout", "files"),
    [
        (
            "dresden",
            {
                "Olympus_mju_1050SW_2_23680.JPG": (
                    "Olympus_mju_1050SW_2",
                    "Olympus_mju_1050SW",
                    "",
                ),
                "flatfield/Praktica_DCZ5.9_0_1.JPG": (
                    "Praktica_DCZ5.9_0",
                    "Praktica_DCZ5.9",
                    "flat",
                ),
            },
        ),
        (
            "vision",
            {
                "D04_LG_D290/images/nat/D04_I_nat_0001.jpg": ("D04_LG_D290", "LG_D290", "nat"),
                "D04_LG_D290/images/natWA/D04_I_natWA_0001.jpg": None,
                "D04_LG_D290/videos/flat/D04_V_flat_move_0001.mp4": None,
                "loose/D09_I_flat_0001.jpg": ("D09", "", "flat"),
            },
        ),
        (
            "socrates",
            {
                "100/Eurecom_100_picBG_001.jpg": ("100", "", "flat"),
                "101/Eurecom_101_picFG_001.JPG": ("101", "", "nat"),
            },
        ),
        (
            "folders",
            {
                "mine/._a.jpg": None,
                "mine/IMG_1_2024.jpg": ("mine", "", ""),
                "yours/beach/IMG_2_2024.HEIC": ("yours", "", "beach"),
            },
        ),
    ],
)
def test_layouts_are_recognised(tmp_path, layout, files):
    touch(tmp_path, *files)
    dataset = open_dataset(tmp_path)
    assert dataset.layout == layout
    assert dataset.samples == [sample for sample in files.values() if sample]
    assert dataset.ignored == list(files.values()).count(None)


def test_a_manifest_keeps_its_order(tmp_path):
    touch(tmp_path, "a.jpg", "b.jpg")
    (tmp_path / "manifest.csv").write_text("camera,path,model\nx,b.jpg,m\ny,a.jpg\n")
    for location in (tmp_path, tmp_path / "manifest.csv"):
        assert open_dataset(location).samples == [("x", "m", ""), ("y", "", "")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,camera\n", "names no photos"),
        ("name,camera\na.jpg,x\n", "line 2: the columns"),
        ("file,camera\nb.jpg,x\n", "line 2: no such file: b.jpg"),
        ("file,camera\na.jpg,x\n./a.jpg,y\n", "line 3: ./a.jpg is listed twice"),
    ],
)
def test_bad_manifests(tmp_path, text, message):
    touch(tmp_path, "a.jpg")
    (tmp_path / "manifest.csv").write_text(text)
    with pytest.raises(CgapError, match=message):
        open_dataset(tmp_path)


def test_models_come_from_exif_where_names_lack_them(tmp_path):
    touch(tmp_path, "one/0.jpg", "one/1.jpg")
    with pytest.raises(CgapError, match="model of one"):
        open_dataset(tmp_path).with_models()
    exif = Image.Exif()
    exif[ExifTags.Base.Model] = "Pixel"
    Image.new("RGB", (128, 128)).save(tmp_path / "one/1.jpg", exif=exif)
    dataset = open_dataset(tmp_path).with_models()
    assert [sample.model for sample in dataset.only(["Pixel"]).samples] == ["Pixel"] * 2
    with pytest.raises(CgapError, match="no photos of Lumia"):
        dataset.only(["Pixel", "Lumia"])
