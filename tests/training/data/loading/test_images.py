import io
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from ppocr.training.data.loading import images
from tests.training.data.sets import content_of, load, png, rec_config, write_lines

GREY = np.full((16, 32), 255, np.uint8)
GREY[:8, :16] = 0
GREY[8:, 16:] = 102


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def turned(kind):
    exif = Image.Exif()
    exif[0x0112] = 6
    return saved(Image.fromarray(np.rot90(GREY)).convert("RGB"), kind, exif=exif, quality=100, lossless=True)


def ink():
    """Black all over, and visible only through its alpha."""
    return Image.fromarray(np.dstack([np.zeros((*GREY.shape, 3), np.uint8), 255 - GREY]))


def keyed_palette():
    image = Image.fromarray(GREY).convert("P")
    image.putpalette([0, 0, 0] * 102 + [102] * 3 + [0, 0, 0] * 153)
    return saved(image, "PNG", transparency=255)


FORMS = {
    "grey": saved(Image.fromarray(GREY), "PNG"),
    "palette": saved(Image.fromarray(GREY).convert("P"), "PNG"),
    "gif": saved(Image.fromarray(GREY), "GIF"),
    "16-bit png": saved(Image.fromarray(GREY.astype(np.uint16) * 257), "PNG"),
    "16-bit tiff": saved(Image.fromarray(GREY.astype(np.uint16) * 257), "TIFF"),
    "float tiff": saved(Image.fromarray(GREY.astype(np.float32) / 255), "TIFF"),
    "cmyk": saved(Image.fromarray(GREY).convert("CMYK"), "JPEG", quality=100),
    "transparent": saved(ink(), "PNG"),
    "grey and alpha": saved(ink().convert("LA"), "PNG"),
    "transparent palette": keyed_palette(),
    "jpeg with a trailer": saved(Image.fromarray(GREY), "JPEG", quality=100) + b"camera notes",
    **{f"rotated {kind}": turned(kind) for kind in ("JPEG", "PNG", "WEBP")},
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_decodes_as_a_viewer_shows_it(form):
    np.testing.assert_allclose(images.decode(FORMS[form]), np.dstack([GREY] * 3), atol=1)


def outcome(content):
    try:
        return images.decode(content).tobytes()
    except images.ImageError as error:
        return str(error)


@given(
    st.sampled_from(["L", "RGB", "CMYK"]), st.booleans(), st.booleans(), st.integers(0, 9), st.sampled_from([100, 512])
)
def test_a_jpeg_fares_the_same_with_and_without_the_shortcut(mode, progressive, has_thumbnail, cut, limit):
    # Cameras put a small JPEG before the real frame, and it must not speak for that.
    extra = {"comment": saved(Image.new("RGB", (2, 2)), "JPEG")} if has_thumbnail else {}
    content = saved(Image.fromarray(GREY).convert(mode), "JPEG", progressive=progressive, **extra)
    content = content[: len(content) * cut // 5]
    with mock.patch.object(images, "MAX_PIXELS", limit):
        assert images._is_ordinary_jpeg(content) == (mode != "CMYK" and cut >= 5 and limit >= GREY.size)
        with mock.patch.object(images, "_is_ordinary_jpeg", return_value=False):
            expected = outcome(content)
        assert outcome(content) == expected


def test_colours_come_in_bgr_order():
    assert images.decode(saved(Image.new("RGBA", (1, 1), (1, 2, 3, 255)), "PNG")).tolist() == [[[3, 2, 1]]]


def test_orientation_can_be_ignored():
    assert {images.decode(turned(kind), ignore_orientation=True).shape for kind in ("JPEG", "PNG")} == {(32, 16, 3)}


def test_transparency_and_a_wrong_extension_do_not_change_the_batch(tmp_path):
    config = rec_config(tmp_path, ["1"])
    write_lines(tmp_path / "train.txt", ["a.jpg\t1"])
    batches = []
    for form in ("grey", "transparent"):
        (tmp_path / "a.jpg").write_bytes(FORMS[form])
        batches.append(content_of(load(config)))
    assert batches[0] == batches[1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"<html>Not found", "not an image, it begins b'<html>"),
        (png()[:-900], "damaged"),
        (saved(Image.open(io.BytesIO(png())), "JPEG")[:-200], "damaged"),
        (saved(Image.new("1", (13000, 12000)), "PNG"), "limit of 150,000,000 pixels"),
    ],
    ids=["empty", "html", "cut png", "cut jpeg", "huge"],
)
@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_a_bad_image_says_what_is_wrong(content, message):
    with pytest.raises(images.ImageError, match=message):
        images.decode(content)


def test_images_may_be_addresses(tmp_path, server):
    config = rec_config(tmp_path, list("123456"))
    config["Train"]["loader"]["shuffle"] = False
    local = load(config)
    (tmp_path / "train" / "0.png").rename(tmp_path / "train" / "图 0.png")
    names = ["图 0", 1, 2, 3, 4, "gone"]
    write_lines(tmp_path / "train.txt", [f"{server}/train/{name}.png\t{n}" for n, name in enumerate(names, 1)])
    remote = load(config)
    assert content_of(remote[:1]) == content_of(local[:1])
    assert remote[1].sources == ["train.txt:5"]
