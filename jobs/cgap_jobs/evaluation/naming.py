"""Labels from the file names of Dresden, VISION and SOCRatES. Paths start at the set's folder."""

import re
from collections.abc import Callable
from pathlib import PurePosixPath

from cgap.evaluation.draws import FLAT, Sample

_DRESDEN_MAKES = (
    "Agfa|Canon|Casio|FujiFilm|Kodak|Nikon|Olympus|Panasonic|Pentax|Praktica|Ricoh|Rollei|"
    "Samsung|Sony"
)
_FLAT_FOLDER = re.compile(r"flat|\bff\b", re.IGNORECASE)


def dresden(path: PurePosixPath) -> Sample | None:
    """`Nikon_D70_1_21015.JPG`: model, body, photo. Only its folder tells a flat field."""
    found = re.fullmatch(rf"(((?:{_DRESDEN_MAKES})_.+)_\d)_\d+", path.stem)
    scene = FLAT if _FLAT_FOLDER.search(str(path.parent)) else ""
    return found and Sample(found[1], found[2], scene)


def vision(path: PurePosixPath) -> Sample | None:
    """`D11_Samsung_GalaxyS3/images/nat/D11_I_nat_0001.jpg`. Only the folder names the model."""
    found = re.fullmatch(r"(D\d\d)_I_(flat|nat\w*)_\d+", path.stem)
    if not found:
        return None
    device, scene = found.groups()
    camera = next((part for part in path.parent.parts if part.startswith(f"{device}_")), device)
    return Sample(camera, camera.partition("_")[2], scene)


def socrates(path: PurePosixPath) -> Sample | None:
    """`Eurecom_100_picBG_001.jpg`: the device, then a plain background or a foreground."""
    found = re.fullmatch(r"Eurecom_(\d+)_pic([BF]G)_\d+", path.stem)
    return found and Sample(found[1], scene=FLAT if found[2] == "BG" else "nat")


def folders(path: PurePosixPath) -> Sample | None:
    """`CAMERA/photo.jpg`, or `CAMERA/SCENE/photo.jpg`."""
    parts = path.parent.parts
    return Sample(parts[0], scene="/".join(parts[1:])) if parts else None


def is_shared_copy(sample: Sample) -> bool:
    """VISION repeats each natural photo as sent through Facebook and WhatsApp."""
    return sample.scene in ("natFBH", "natFBL", "natWA")


# In the order in which they are tried.
NAMINGS: dict[str, Callable[[PurePosixPath], Sample | None]] = {
    "dresden": dresden,
    "vision": vision,
    "socrates": socrates,
    "folders": folders,
}
