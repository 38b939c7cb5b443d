from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import partial

import numpy as np
import pytest
import simplejpeg
import torch
from PIL import Image

from cgap.errors import CgapError
from cgap.gpu import extraction
from cgap.gpu.decoding import SAMPLINGS, Decoder, nvjpeg
from cgap.gpu.extraction import measure_batch
from cgap.pipeline import triage_photos
from cgap.reading.decoding import read_picture
from cgap.residuals import residual
from cgap.residuals.photo import measure
from simulated import jpeg, photo, picture, saved

on_each_device = pytest.mark.parametrize("device", ["cpu", *["cuda"] * torch.cuda.is_available()])


def noise(width, height, seed=0):
    return np.random.default_rng(seed).normal(128, 5, (height, width, 3))


def image(values):
    return Image.fromarray(values.round().clip(0, 255).astype(np.uint8))


def libjpeg(streams):
    """In nvJPEG's place, on the CPU."""
    return [torch.tensor(simplejpeg.decode_jpeg(s, "GRAY")).permute(2, 0, 1) for s in streams]


def odd_files():
    plain = image(noise(300, 280))
    whole, marked = saved(plain), saved(plain, restart_marker_rows=1)
    return {
        "empty": b"",
        "text": b"no picture",
        "header only": whole[:300],
        "cut short": whole[: len(whole) // 2],
        "no end marker": whole[:-2],
        "wrong restart": marked.replace(b"\xff\xd3", b"\xff\xd5"),
        "ends early": whole[: len(whole) // 2] + whole[-2:],
        "bytes lost": whole[:5000] + whole[9000:],
        "zeroed sector": whole[:5000] + bytes(512) + whole[5512:],
        "tiny": saved(plain.resize((60, 60))),
        "progressive": saved(plain, progressive=True),
        "grey": saved(plain.convert("L")),
        "cmyk": saved(plain.convert("CMYK")),
        "rgb": saved(plain, keep_rgb=True),
        "heic": saved(plain, "HEIF", quality=90),
        "png": saved(plain, "PNG"),
    }


def assert_as_on_the_cpu(files, device):
    paths = [f"{number}.jpg" for number in range(len(files))]
    photos = measure_batch(files, paths, device=device)
    for data, path, found in zip(files, paths, photos, strict=True):
        expected = measure(data, path)
        assert vars(found).keys() == vars(expected).keys()
        for name in vars(expected).keys() - {"residual", "traces"}:
            assert getattr(found, name) == getattr(expected, name)
        if expected.residual is None:
            assert found.residual is found.traces is None
            continue
        # nvJPEG's inverse transform rounds differently.
        changed, distance = (0.005, 0.005) if device == "cpu" else (0.5, 0.1)
        for name in ("frame", "turn", "bits"):
            assert getattr(found.residual, name) == getattr(expected.residual, name)
        for name in residual.ARRAYS:
            part, wanted = getattr(found.residual, name), getattr(expected.residual, name)
            assert (part.shape, part.dtype) == (wanted.shape, wanted.dtype)
            assert np.mean(part != wanted) < changed, (path, name)
        signs = found.residual.values() > 0, expected.residual.values() > 0
        assert np.not_equal(*signs).mean() < changed / 10
        np.testing.assert_allclose(found.traces, expected.traces, atol=distance)
    return photos


@pytest.fixture
def second_decoder(monkeypatch):
    """Every plain JPEG takes nvJPEG's route; returns the sizes of the batches that did."""
    batches = []

    def decode(streams):
        batches.append(len(streams))
        if any(b"refuse me" in stream for stream in streams):
            raise RuntimeError("refused")
        return libjpeg(streams)

    decoder = Decoder(decode)
    batches.clear()
    monkeypatch.setattr(extraction, "_decoder", lambda device: decoder)
    return batches


@on_each_device
@pytest.mark.parametrize(
    ("size", "is_shrunk"),
    [
        ((128, 128), False),
        ((715, 451), False),
        ((451, 716), False),
        ((1501, 1127), True),
        ((1733, 2311), True),
    ],
)
def test_each_shape_agrees_with_the_cpu(device, size, is_shrunk):
    scene = np.array(picture(0, 1).resize(size, Image.Resampling.BICUBIC))
    (found,) = assert_as_on_the_cpu([saved(image(scene + noise(*size) - 128))], device)
    assert found.residual.frame.is_shrunk == is_shrunk


@on_each_device
@pytest.mark.parametrize("period", [(128, 128), (37, 50)])
def test_a_periodic_pattern_is_removed_as_on_the_cpu(device, period, monkeypatch):
    tiles, remove = [], residual.without_tile
    monkeypatch.setattr(residual, "without_tile", lambda a, t: tiles.append(t) or remove(a, t))
    pattern = np.tile(np.random.default_rng(period).normal(0, 2, period), (16, 16))
    assert_as_on_the_cpu([saved(image(noise(640, 512) + pattern[:512, :640, None]))], device)
    on_cpu, on_device = tiles[: len(tiles) // 2], tiles[len(tiles) // 2 :]
    assert on_cpu == on_device and on_cpu[0] == period


@on_each_device
def test_odd_and_bad_files_get_the_rows_of_the_cpu(device):
    blank = [saved(Image.new("RGB", (256, 256), colour)) for colour in ("black", "grey", "white")]
    files = [*odd_files().values(), *blank, saved(image(noise(256, 256)))]
    photos = assert_as_on_the_cpu(files, device)
    assert {found.failure for found in photos} == {"", "unreadable", "not_assessable"}
    assert any(found.note and found.residual for found in photos)
    assert measure_batch([], [], device=device) == []


@on_each_device
def test_verdicts_agree_with_the_cpu(device):
    known = [(f"camera{m}", photo(m, 100 * m + n, reference=True)) for m in (0, 1) for n in (0, 1)]
    files = [jpeg(model, 100 * model + 50 + n) for model in range(3) for n in range(3)]
    files += [saved(picture(0, 53).rotate(90)), b"no picture"]
    paths = [str(number) for number in range(len(files))]
    found, expected = (
        [(f.verdict, f.camera, f.closest, f.rotation) for f in triage_photos(pool, known)[0]]
        for pool in (measure_batch(files, paths, device=device), list(map(measure, files, paths)))
    )
    assert found == expected
    assert {"match", "no_match", "unreadable"} <= {row[0] for row in found}


def test_threads_get_the_same_residuals(second_decoder):
    files = [saved(image(noise(140, 130, seed))) for seed in range(3)]

    def residuals(_):
        return [p.residual.to_bytes() for p in measure_batch(files, ["", "", ""], device="cpu")]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(residuals, range(4))) == [residuals(0)] * 4


def test_only_plain_jpegs_reach_the_second_decoder(second_decoder):
    plain = [saved(image(noise(200, 300)), subsampling=n) for n in range(3)]
    assert_as_on_the_cpu([*odd_files().values(), *plain], "cpu")
    assert second_decoder == [3]


@pytest.mark.parametrize("height", [300, 1700])
@pytest.mark.parametrize("subsampling", range(3))
@pytest.mark.parametrize("restart_rows", [0, 1])
def test_the_second_decoder_gives_the_picture_of_the_reader(height, subsampling, restart_rows):
    exif = Image.Exif()
    exif[0x110] = "Model 1"
    options = {"subsampling": subsampling, "restart_marker_rows": restart_rows, "exif": exif}
    data, decoder = saved(image(noise(211, height)), **options), Decoder(libjpeg)
    (found,), expected = decoder.pictures([decoder.plan(data)]), read_picture(data)
    np.testing.assert_equal(asdict(found), asdict(expected))
    assert found.exif.model == "Model 1"


def test_a_refused_file_goes_back_to_the_cpu_alone(second_decoder):
    plain, decoder = image(noise(256, 256)), extraction._decoder("cpu")
    files = [saved(plain), saved(plain, comment="refuse me")]
    pictures = decoder.pictures([decoder.plan(data) for data in files])
    assert [one is not None for one in pictures] == [True, False]
    assert_as_on_the_cpu(files, "cpu")


def test_frames_are_held_together_only_within_the_budget(second_decoder, monkeypatch):
    monkeypatch.setattr(extraction, "PIXELS_AT_ONCE", 2 * 200**2)
    sides = (300, 200, 200, 200, 300, 128, 128, 128)
    assert_as_on_the_cpu(
        [saved(image(noise(side, side, n))) for n, side in enumerate(sides)], "cpu"
    )
    assert second_decoder == [1, 2, 1, 1, 3]


def test_a_decoder_that_disagrees_with_the_cpu_gets_no_photos():
    assert tuple(Decoder(libjpeg).samplings) == SAMPLINGS
    shifting = Decoder(lambda streams: [luma.roll(1, 2) for luma in libjpeg(streams)])
    assert shifting.plan(saved(image(noise(256, 256)))) is None


def test_a_device_that_miscalculates_is_refused(monkeypatch):
    extraction._check.cache_clear()
    monkeypatch.setattr(torch.fft, "irfft2", lambda s, real=torch.fft.irfft2: real(s).flip(1))
    with pytest.raises(CgapError, match=r"wrong residual.*CUDA_VISIBLE_DEVICES="):
        measure_batch([b""], [""], device="cpu")


@pytest.mark.skipif(torch.cuda.is_available(), reason="PyTorch can use the GPU")
def test_a_gpu_that_pytorch_cannot_use_names_the_way_out():
    with pytest.raises(CgapError, match=r"PyTorch cannot use the GPU.*CUDA_VISIBLE_DEVICES="):
        measure_batch([b""], [""])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="nvJPEG needs a GPU")
def test_nvjpeg_passes_the_trial():
    assert tuple(Decoder(partial(nvjpeg, device="cuda")).samplings) == SAMPLINGS
