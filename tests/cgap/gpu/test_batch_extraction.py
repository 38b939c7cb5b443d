import io
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
import torch
from PIL import Image

from cgap.errors import CgapError
from cgap.gpu import extraction
from cgap.gpu.decoding import SAMPLINGS, Decoder, nvjpeg, plain_jpeg
from cgap.gpu.extraction import measure_batch
from cgap.pipeline import triage_photos
from cgap.reading.decoding import read_window
from cgap.reading.window import SIDES
from cgap.residuals.code import FIELDS
from cgap.residuals.photo import measure
from simulated import jpeg, photo, picture, saved

on_each_device = pytest.mark.parametrize("device", ["cpu", *["cuda"] * torch.cuda.is_available()])


def noise(width, height, seed=0):
    return np.random.default_rng(seed).normal(128, 6, (height, width, 3))


def image(values):
    return Image.fromarray(values.round().clip(0, 255).astype(np.uint8))


def libjpeg(streams):
    """In nvJPEG's place, on the CPU."""
    pictures = (np.array(Image.open(io.BytesIO(stream)).convert("RGB")) for stream in streams)
    return [torch.from_numpy(pixels).permute(2, 0, 1) for pixels in pictures]


def repeating_chroma(streams):
    """In nvJPEG's place, for 4:2:0: at half scale, libjpeg gives the chroma samples as stored."""
    pictures = []
    for stream in streams:
        full, half = Image.open(io.BytesIO(stream)), Image.open(io.BytesIO(stream))
        full.draft("YCbCr", None)
        half.draft("YCbCr", (half.width // 2, half.height // 2))
        chroma = np.array(half)[..., 1:].repeat(2, 0).repeat(2, 1)[: full.height, : full.width]
        luma, (blue, red) = np.array(full)[..., 0], chroma.transpose(2, 0, 1) - 128.0
        rgb = luma + np.stack([1.402 * red, -0.344136 * blue - 0.714136 * red, 1.772 * blue])
        pictures.append(torch.from_numpy(rgb.round().clip(0, 255)).byte())
    return pictures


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
        "tiny": saved(plain.resize((60, 60))),
        "progressive": saved(plain, progressive=True),
        "grey": saved(plain.convert("L")),
        "cmyk": saved(plain.convert("CMYK")),
        "rgb": saved(plain, keep_rgb=True),
        "png": saved(plain, "PNG"),
    }


def assert_as_on_the_cpu(files, device):
    paths = [f"{number}.jpg" for number in range(len(files))]
    for data, path, found in zip(
        files, paths, measure_batch(files, paths, device=device), strict=True
    ):
        expected = measure(data, path)
        assert vars(found).keys() == vars(expected).keys()
        for name in vars(expected).keys() - {"code", "traces"}:
            assert getattr(found, name) == getattr(expected, name)
        if expected.code is None:
            assert found.code is found.traces is None
            continue
        # nvJPEG's inverse transform rounds differently.
        changed, distance = (0.005, 0.005) if device == "cpu" else (0.5, 0.1)
        assert found.code.response == pytest.approx(expected.code.response, rel=distance)
        for name in FIELDS:
            part, wanted = getattr(found.code, name), getattr(expected.code, name)
            assert (part.shape, part.dtype) == (wanted.shape, wanted.dtype)
            assert np.mean(part != wanted) < changed, (path, name)
        assert np.unpackbits(found.code.signs() ^ expected.code.signs()).mean() < changed / 10
        np.testing.assert_allclose(found.traces, expected.traces, atol=distance)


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
    monkeypatch.setattr(extraction, "NVJPEG_SHARE", 1)
    return batches


@on_each_device
def test_mixed_sizes_agree_with_the_cpu(device, monkeypatch):
    monkeypatch.setattr(extraction, "DEVICE_BATCH", 2)
    monkeypatch.setattr(extraction, "FILES_AT_ONCE", 7)
    sides = (128, 128, 128, *SIDES[::-1])
    files = [saved(image(noise(side + 11, side + 2, seed))) for seed, side in enumerate(sides)]
    assert_as_on_the_cpu([jpeg(0, 1), *files, jpeg(1, 2)], device)


@on_each_device
def test_dithers_are_removed_as_on_the_cpu(device):
    files = []
    for seed, periods in enumerate([[], [(128, 128)], [(37, 50)], [], [(24, 24), (35, 35)]]):
        values = noise(384, 384, seed)
        for period in periods:
            tile = np.random.default_rng(period).normal(0, 4, period)
            values += np.tile(tile, (16, 16))[:384, :384, None]
        files.append(saved(image(values)))
    assert_as_on_the_cpu(files, device)


@on_each_device
def test_odd_and_bad_files_get_the_rows_of_the_cpu(device):
    blank = [saved(Image.new("RGB", (256, 256), colour)) for colour in ("black", "grey", "white")]
    assert_as_on_the_cpu([*odd_files().values(), *blank, saved(image(noise(256, 256)))], device)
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


def test_threads_get_the_same_codes(second_decoder):
    files = [saved(image(noise(140, 130, seed))) for seed in range(3)]

    def codes(_):
        return [p.code.to_bytes() for p in measure_batch(files, ["", "", ""], device="cpu")]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(codes, range(4))) == [codes(0)] * 4


def test_only_plain_jpegs_reach_the_second_decoder(second_decoder):
    exif = Image.Exif()
    exif[0x110] = "Model 1"
    tall = image(noise(200, 900))
    plain = [saved(tall, subsampling=n, restart_marker_rows=n, exif=exif) for n in range(3)]
    assert_as_on_the_cpu([*odd_files().values(), *plain], "cpu")
    assert second_decoder == [3]
    assert Image.open(io.BytesIO(plain_jpeg(plain[1]).rows)).height < 300


def test_doubtful_pictures_go_back_to_the_cpu(second_decoder):
    plain = image(noise(256, 256))
    whole, red = saved(plain), saved(image(noise(256, 256) + np.array([127, 0, 0])))
    files = [whole, saved(plain, comment="refuse me"), red, whole[: len(whole) // 2] + whole[-2:]]
    windows = extraction._decoder("cpu").windows([plain_jpeg(data) for data in files])
    assert [window is not None for window in windows] == [True, False, False, False]
    assert_as_on_the_cpu(files, "cpu")


@pytest.mark.parametrize("size", [(256, 256), (258, 262), (270, 700)])
def test_repeated_chroma_is_interpolated_as_on_the_cpu(size):
    decoder = Decoder(repeating_chroma)
    assert decoder.repeats_chroma == {(2, 2): True}
    data = saved(image(noise(*size)), subsampling=2, restart_marker_rows=1)
    (window,) = decoder.windows([plain_jpeg(data)])
    assert np.mean(window.planes != read_window(data).planes) < 0.001


def test_a_decoder_that_disagrees_with_the_cpu_gets_no_photos():
    assert Decoder(libjpeg).repeats_chroma == dict.fromkeys(SAMPLINGS, False)
    assert not Decoder(lambda streams: [p.roll(1, 2) for p in libjpeg(streams)]).repeats_chroma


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
    assert tuple(Decoder(partial(nvjpeg, device="cuda")).repeats_chroma) == SAMPLINGS


@pytest.mark.parametrize(
    ("area", "kept"),
    [(np.s_[350:354, 350:354], False), (np.s_[:4, :4], True), (np.s_[:64, :], False)],
)
def test_a_little_clipping_is_borne_only_outside_the_traces(area, kept):
    values = noise(704, 704)
    values[..., 0][area] = 255
    data = saved(image(values + np.array([20, 0, 0])), subsampling=0)
    assert (libjpeg([data])[0] == 255).any()
    assert (Decoder(libjpeg).windows([plain_jpeg(data)]) != [None]) == kept
