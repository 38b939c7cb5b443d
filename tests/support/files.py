"""Files of many kinds, made around simulated photos."""

import io
import struct
import zipfile
from email.message import EmailMessage

import numpy as np

from cgap.simulation.camera import BAYER
from cgap.simulation.scenes import natural_scene


def zipped(members, compression=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive:
        for name, data in members:
            archive.writestr(name, data)
    return buffer.getvalue()


def office_file(*members):
    return zipped([("[Content_Types].xml", "<Types/>"), ("word/document.xml", "<w/>"), *members])


def mail(*attachments):
    message = EmailMessage()
    message["Subject"], message["From"] = "Holiday", "a@example.org"
    message.set_content("See you")
    for name, data in attachments:
        message.add_attachment(data, "application", "octet-stream", filename=name)
    return bytes(message)


def mailbox(*messages):
    return b"".join(b"From a@example.org Mon Jan  5 10:00:00 2026\n%b\n" % m for m in messages)


def dng(camera, scene, *, margin=0, default_crop=True):
    """A preview first, then the sensor's values, with `margin` more pixels on each side."""
    width, height = camera.model.size
    colours = np.tile(np.rot90(BAYER, camera.model.bayer_turn), (height // 2, width // 2))
    light = np.take_along_axis(natural_scene(scene, (width, height)), colours[..., None], 2)[..., 0]
    noise = np.random.default_rng(scene).standard_normal(light.shape)
    values = light * camera.gain + np.sqrt(light / camera.model.full_well) * noise
    sensor = np.pad(values.clip(0, 1) * 65535, margin, "reflect").astype("<u2")
    preview = np.random.default_rng(0).integers(100, 140, (160, 240, 3), np.uint8)
    file = bytearray(b"II*\0\0\0\0\0")

    def put(data):
        file.extend(data + bytes(len(data) % 2))
        return len(file) - len(data) - len(data) % 2

    def directory(pixels, tags):
        tags |= {256: [pixels.shape[1]], 257: [len(pixels)], 259: [1], 278: [len(pixels)]}
        tags |= {273: [put(pixels.tobytes())], 279: [pixels.nbytes]}
        rows = b""
        for tag, value in sorted(tags.items()):
            if isinstance(value, list):
                kind, data = 4, struct.pack(f"<{len(value)}I", *value)
            else:
                kind, data = (2, value.encode() + b"\0") if isinstance(value, str) else (1, value)
            field = data if len(data) <= 4 else struct.pack("<I", put(data))
            rows += struct.pack("<HHI4s", tag, kind, len(value) + (kind == 2), field)
        return put(struct.pack("<H", len(tags)) + rows + bytes(4))

    pattern = {33421: [2, 2], 33422: bytes(colours[:2, :2].ravel().tolist()), 50717: [65535]}
    crop = {50719: [margin, margin], 50720: [width, height]} if default_crop else {}
    full = directory(sensor, {254: [0], 258: [16], 262: [32803], 277: [1]} | pattern | crop)
    names = {271: "Maker", 272: "X1", 36867: "2026:01:02 03:04:05", 50706: b"\1\4\0\0"}
    first = {254: [1], 258: [8, 8, 8], 262: [2], 274: [6], 277: [3], 330: [full]} | names
    file[4:8] = struct.pack("<I", directory(preview, first))
    return bytes(file)
