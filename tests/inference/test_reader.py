"""How the models are fed, with runners that show what they were given."""

import cv2
import numpy as np
import pytest

from ppocr.inference import networks, predictors
from ppocr.inference.export.description import usual_description
from ppocr.inference.networks import Network
from ppocr.inference.predictors import Detector, DetectorSettings, Recogniser
from ppocr.inference.reader import Reader


def finder_of_dark_patches(shapes):
    def run(images):
        shapes.append(images.shape[2:])
        return (images[:, :1] < -1).astype(np.float32)

    return Detector(Network(usual_description([0, 3, 0, 0], [0, 1, 0, 0], []), run))


def recogniser(widths, characters="ab", threads=1):
    def run(images):
        widths.append(images.shape[3])
        return np.eye(len(characters) + 2, dtype=np.float32)[None, 1:-1] * 0.75

    return Recogniser(
        Network(usual_description([0, 3, 48, 0], [0, 0, len(characters) + 2], list(characters)), run, threads)
    )


def page(height, width):
    pixels = np.full((height, width, 3), 255, np.uint8)
    for number, top in enumerate(range(20, height - 40, 75)):
        cv2.rectangle(pixels, (30, top), (90 + 5 * number, top + 30), (0, 0, 0), -1)
    return pixels


def test_a_huge_photo_is_read_in_strips_with_the_same_boxes(monkeypatch):
    pixels, whole, strips = page(2400, 320), [], []
    expected = finder_of_dark_patches(whole).boxes(pixels, DetectorSettings())
    monkeypatch.setattr(predictors, "MOST_PIXELS", 320 * 1024)
    assert finder_of_dark_patches(strips).boxes(pixels, DetectorSettings()) == expected and len(expected) == 32
    assert whole == [(2400, 320)] and len(strips) > 2
    assert all(height <= 1024 and height % 32 == 0 for height, _ in strips)


@pytest.mark.parametrize("threads", [1, 3])
def test_no_model_runs_twice_on_the_same_pixels(threads):
    shapes, widths = [], []
    reader = Reader(finder_of_dark_patches(shapes), recogniser(widths, threads=threads))
    readings = reader.read(page(320, 320))
    assert [reading[1:] for reading in readings] == [("ab", 0.75)] * 4
    assert reader.read(page(320, 320)) == readings
    reader.detector.boxes(page(320, 320), DetectorSettings(thresh=0.5))
    assert (len(shapes), len(widths)) == (1, 4)


def test_lines_are_padded_to_the_widest_of_their_batch():
    lines = [np.full((48, width, 3), width % 256, np.uint8) for width in (900, 100, 5000, 400, 500)]
    alone, batched = [], []
    recogniser(alone).read(lines)
    recogniser(batched).read(lines, batch_size=2)
    assert alone == [900, 320, 3200, 400, 500] and batched == [900, 400, 3200, 400, 900]


def test_right_to_left_text_is_read_in_logical_order():
    assert recogniser([], "םולש").read([page(48, 100)]) == [("שלום", 0.75)]


def test_only_the_photo_that_does_not_fit_the_gpu_is_read_on_the_cpu():
    def gpu(size):
        if size > 1:
            raise OSError("ResourceExhaustedError: Out of memory error on GPU 0." if size == 2 else "CUDNN error(8)")
        return "gpu"

    run = networks._with_fallback(gpu, lambda: lambda size: "cpu")
    assert list(map(run, (1, 2, 1))) == ["gpu", "cpu", "gpu"]
    with pytest.raises(OSError, match="CUDNN"):
        run(3)
