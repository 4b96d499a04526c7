"""A right-to-left model gives logical order in inference, and once exported, in the real `paddleocr`."""

import importlib.util
import re

import pytest

from ppocr.training.text.bidi_order import to_logical
from tests.commands.support import read_yaml, rows_in
from tests.commands.test_deploy import paddleocr  # noqa: F401
from tests.harness import SAMPLES

# With this dictionary the sample model reads mixed lines, of Arabic letters and Latin ones.
ARABIC = str.maketrans("0123456789H", "ابتثجحخدذرز")
LINES = [
    (str(SAMPLES / "rec" / name), label.translate(ARABIC)) for name, label in rows_in(SAMPLES / "rec/train.txt")[:8]
]


@pytest.fixture
def arguments(rec, tmp_path):
    entries = (SAMPLES / "rec" / "dict.txt").read_text(encoding="utf-8").translate(ARABIC)
    (tmp_path / "own.txt").write_text(entries, encoding="utf-8")
    model = rec.edited(tmp_path, lambda _: None)
    return model.args(
        "Global.character_dict_path=own.txt", "Global.reading_order=logical", "Global.save_inference_dir=out"
    )


def test_an_export_is_read_back_in_logical_order(tool, rec, arguments):
    tool("export", *arguments).ok()
    assert read_yaml("out/inference.yml")["Global"]["model_name"] == "arabic_PP-OCRv5_mobile_rec"
    image, displayed = LINES[0]
    assert to_logical(displayed) != displayed
    for given in (arguments, ["-c", rec.config, "-o", "Global.pretrained_model=out"]):
        tool("infer_rec", *given, f"Global.infer_img={image}", "Global.save_res_path=read.txt").ok()
        assert rows_in("read.txt")[0][1] == to_logical(displayed)


@pytest.mark.skipif(importlib.util.find_spec("paddleocr") is None, reason="needs the infer extra")
def test_paddleocr_reorders_plain_lines_and_with_the_printed_code_all(tool, arguments, paddleocr, monkeypatch):  # noqa: F811
    from paddlex.inference.models.text_recognition import predictor

    monkeypatch.setattr(predictor, "get_display", predictor.get_display)  # to put it back
    output = tool("export", *arguments).ok().output
    model = eval(re.search("To load it: (.*)", output)[1], {"paddleocr": paddleocr})
    expected = [to_logical(displayed) for _, displayed in LINES]

    def read():
        return [result["rec_text"] for image, _ in LINES for result in model.predict(image)]

    plain = [index for index, (_, displayed) in enumerate(LINES) if not displayed[0].isascii()]
    unaided = read()
    assert plain and [unaided[index] for index in plain] == [expected[index] for index in plain] and unaided != expected
    exec(re.search("first run:\n\n(.*?)\n\n", output, re.DOTALL)[1])
    assert read() == expected
