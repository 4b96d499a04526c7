import json
import sys
from pathlib import Path

import cv2
import numpy as np
import paddle
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from ppocr.inference import runners
from ppocr.inference.export import folder as exporting
from ppocr.inference.export import paddle_format
from ppocr.inference.preprocessing import Preprocessing
from ppocr.training.config.reader import load_config
from tests.commands.support import read_yaml, rows_in, script, untrained
from tests.harness import ROOT, SAMPLES, largest_difference

FOLDER = "Global.save_inference_dir=exported"
GRAPH = "inference.json" if paddle_format.is_paddle_3() else "inference.pdmodel"


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_the_folder_alone_reads_as_the_checkpoint_does(tool, rec, tmp_path):
    output = script("export_model", *rec.args(FOLDER), cwd=tmp_path).ok().output
    onednn = "" if paddle_format.is_paddle_3() else ", enable_mkldnn=False"
    assert f"paddleocr.TextRecognition(model_name='PP-OCRv5_mobile_rec', model_dir='exported'{onednn})" in output
    image = SAMPLES / "rec" / "images" / "train_000.jpg"
    tool("infer_rec", *rec.args(f"Global.infer_img={image}", "Global.save_res_path=out.txt")).ok()

    described = read_yaml("exported/inference.yml")
    recipe = {"Architecture": {"model_type": "rec"}, "Eval": {"dataset": {}}}
    recipe["Eval"]["dataset"]["transforms"] = described["PreProcess"]["transform_ops"]
    line = Preprocessing.of(recipe).build()(cv2.imread(str(image)))["image"]
    best = runners.paddle_inference_runner(Path("exported", GRAPH))(line[None])[0].argmax(axis=1)
    characters = ["", *described["PostProcess"]["character_dict"]]
    text = "".join(characters[now] for before, now in zip([0, *best], best) if now != before)
    assert text == rows_in("out.txt")[0][1] != ""


def test_the_old_format_replaces_the_new(tool, det):
    Path("exported").mkdir()
    for name in ("inference.json", "inference.onnx", "notes.txt"):
        Path("exported", name).touch()
    tool("export", *det.args(FOLDER, "Global.export_with_pir=false")).ok()
    suffixes = ("pdmodel", "pdiparams", "pdiparams.info", "yml")
    assert set(contents("exported")) == {"notes.txt", *(f"inference.{suffix}" for suffix in suffixes)}
    assert read_yaml("exported/inference.yml")["PostProcess"]["box_thresh"] == 0.6


def test_v3_recognition_has_no_operator_that_paddle_lite_fails_on(tool, tmp_path):
    model = untrained(tmp_path, "rec/PP-OCRv3/PP-OCRv3_mobile_rec.yml")
    tool("export", *model.args("Global.export_with_pir=false")).ok()
    program = paddle.base.core.ProgramDesc(Path("out/inference/inference.pdmodel").read_bytes())
    block = program.block(0)
    operators = {block.op(index).type(): block.op(index) for index in range(block.op_size())}
    assert {"sigmoid", "matmul_v2"} <= set(operators)
    assert "swish" not in operators
    assert "XShape" in operators["flatten_contiguous_range"].output_names()
    described = read_yaml("out/inference/inference.yml")
    assert described["Global"] == {"model_name": "PP-OCRv3_mobile_rec"}
    assert " " not in described["PostProcess"]["character_dict"]


def test_an_export_that_differs_leaves_the_last_one(tool, rec, monkeypatch):
    Path("exported").mkdir()
    Path("exported", GRAPH).write_bytes(b"the last one")
    monkeypatch.setattr(exporting, "reparameterize", lambda net: net.head.fc.weight.set_value(-net.head.fc.weight))
    tool("export", *rec.args(FOLDER)).refused("differs from the model's", code=1)
    assert contents("exported") == {GRAPH: b"the last one"}


@pytest.mark.skipif(paddle_format.is_paddle_3(), reason="Paddle 3 tries its own oneDNN")
def test_a_detector_from_paddle_2_is_loaded_without_onednn(tool, tmp_path):
    assert "enable_mkldnn=False)" in tool("export", *untrained(tmp_path, "sample/det.yml").args(FOLDER)).ok().output


@pytest.mark.skipif(
    not (paddle_format.is_paddle_3() and paddle_format.has_onednn()), reason="needs Paddle 3 with oneDNN"
)
def test_a_graph_that_onednn_spoils_is_loaded_without_it(tool, rec, monkeypatch):
    def load(graph, with_onednn=False, real=runners.paddle_inference_runner):
        run = real(graph)
        return lambda images: run(images)[..., ::-1] if with_onednn else run(images)

    monkeypatch.setattr(runners, "paddle_inference_runner", load)
    assert "model_dir='exported', enable_mkldnn=False)" in tool("export", *rec.args(FOLDER)).ok().output


def test_distillation_through_every_command(tool, tmp_path):
    def shrink(config):
        for member in config["Architecture"]["Models"].values():
            member["Backbone"]["scale"] = 0.125

    model = untrained(tmp_path, "rec/ch_PP-OCRv2/ch_PP-OCRv2_rec_distillation.yml", shrink)
    tool("export", *model.args(FOLDER)).ok()
    for member in ("Student", "Teacher"):
        assert Path("exported", member, GRAPH).is_file()
        assert read_yaml(f"exported/{member}/inference.yml")["PostProcess"]["name"] == "CTCLabelDecode"
    assert "Teacher_acc:" in tool("evaluate", *model.args()).ok().output
    assert "(Student)" in Path("out/mistakes.html").read_text(encoding="utf-8")
    image = f"Global.infer_img={SAMPLES / 'rec' / 'images' / 'val_000.jpg'}"
    tool("infer_rec", *model.args(image, "Global.save_res_path=out.txt")).ok()
    assert set(json.loads(rows_in("out.txt")[0][1])["Teacher"]) == {"label", "score"}


def test_exports_during_training_leave_it_as_it_was(trainer):
    config = trainer.recipe("rec", train=16)
    plain = trainer.fork(config, "Global.save_epoch_step=1", out="plain").ok()
    uniform = trainer.fork(config, "Global.save_epoch_step=1", "Global.uniform_output_enabled=true").ok()
    assert "without its inference model" not in uniform.output
    assert largest_difference(plain.weights(), uniform.weights("latest/latest")) == 0
    models = json.loads((uniform.folder / "train_result.json").read_bytes())["models"]
    for entry in (models["best"], models["last_2"]):
        assert all((uniform.folder / entry[key]).is_file() for key in ("pdmodel", "pdiparams", "inference_config"))


def test_refusals(tool, rec, monkeypatch):
    Path("file").touch()
    tool("export", *rec.args("Global.save_inference_dir=file")).refused("cannot write")
    tool("export", *rec.args("Global.export_with_pir=perhaps")).refused("export_with_pir")
    tool("export", *rec.args("Eval.dataset.transforms.2={GrayRecResizeImg: }")).refused("GrayRecResizeImg")
    monkeypatch.setattr(paddle_format, "writes_json", lambda: False)
    tool("export", *rec.args("Global.export_with_pir=true")).refused("only the .pdmodel format")


def test_onnx_is_written_with_its_dictionary_and_can_be_started_from(tool, rec, monkeypatch):
    tool("export", *rec.args(FOLDER), "--onnx").ok()
    alone = Path("exported/inference.onnx").rename("alone.onnx")
    image = f"Global.infer_img={SAMPLES / 'rec' / 'images' / 'train_000.jpg'}"
    tool("infer_rec", *rec.args(image, "Global.save_res_path=trained.txt")).ok()
    overrides = f"Global.pretrained_model={alone}", "Global.character_dict_path=auto", "Global.save_res_path=onnx.txt"
    tool("infer_rec", "-c", rec.config, "-o", image, *overrides).ok()
    assert rows_in("onnx.txt")[0][1] == rows_in("trained.txt")[0][1] != ""
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    tool("export", *rec.args(), "--onnx").refused("pip install onnxruntime")


@pytest.mark.parametrize(
    ("recipe", "shape"),
    [
        ("rec/PP-OCRv5/PP-OCRv5_mobile_rec.yml", (3, 48, 320)),
        ("cls/cls_mv3.yml", (3, 48, 192)),
        ("det/PP-OCRv5/PP-OCRv5_mobile_det.yml", (3, 736, 736)),
    ],
)
def test_preprocessing_without_an_eval_section(recipe, shape):
    config = load_config(ROOT / "configs" / recipe)
    pixels = np.arange(192, dtype=np.uint8).reshape(8, 8, 3)
    expected = Preprocessing.of(config).build()(pixels)["image"]
    assert expected.shape == shape
    np.testing.assert_array_equal(Preprocessing.of({**config, "Eval": None}).build()(pixels)["image"], expected)


@given(st.lists(st.one_of(st.characters(), st.sampled_from("\x85\u2028\ufeff~#'0 ")), max_size=6))
def test_any_dictionary_survives_the_yaml_file(characters):
    assert yaml.safe_load(exporting.as_yaml({"character_dict": characters})) == {"character_dict": characters}
