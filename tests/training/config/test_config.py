"""Configs and overrides as people write them."""

import codecs
import importlib.util
import logging
import sys

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from ppocr.training.config.reader import ArgsParser, dump_config, load_config
from ppocr.training.config.validation import read_command_line
from ppocr.training.errors import Refusal
from tests.harness import ROOT

V5 = ROOT / "configs" / "rec" / "PP-OCRv5" / "PP-OCRv5_mobile_rec.yml"


def read(*overrides, path=V5):
    return read_command_line(ArgsParser(), ["-c", str(path), *(["-o", *overrides] if overrides else [])])[1:]


def edited(tmp_path, old, new):
    text = V5.read_text(encoding="utf-8")
    assert old in text
    (tmp_path / "edited.yml").write_text(text.replace(old, new, 1), encoding="utf-8")
    return tmp_path / "edited.yml"


@given(st.floats(1e-12, 1e6), st.sampled_from(["{:.0e}", "{:.3E}", "{!r}"]))
def test_any_spelling_of_a_number_is_a_number(number, form):
    text = form.format(number)
    assert ArgsParser()._parse_opt([f"a.b={text}"]) == {"a.b": float(text)}


@given(st.text(st.sampled_from("aé线=#:{[\\/&%1 e-"), min_size=1).filter(lambda text: text == text.strip()))
def test_a_path_stays_the_text_that_was_typed_also_in_the_saved_config(path):
    overrides = ArgsParser()._parse_opt([f"Global.save_model_dir={path}"])
    assert overrides == {"Global.save_model_dir": path} == yaml.safe_load(dump_config(overrides))


def test_overrides_reach_aliases_lists_and_sections():
    config, options = read(
        "Global.max_text_length=40",
        "Train.dataset.label_file_list=my labels.txt",
        "Train.dataset.transforms.RecConAug.prob=1e-1",
        "Eval.dataset.transforms.0.DecodeImage.img_mode=RGB",
        "Global.pretrained_model=None",
        "Global.micro_batch_size=auto",
        "wandb.project=mine",
    )
    assert config["Architecture"]["Head"]["head_list"][1]["NRTRHead"]["max_text_length"] == 40
    joining = config["Train"]["dataset"]["transforms"][1]["RecConAug"]
    assert (joining["max_text_length"], joining["prob"]) == (40, 0.1)
    assert config["Train"]["dataset"]["label_file_list"] == ["my labels.txt"]
    assert config["Eval"]["dataset"]["transforms"][0]["DecodeImage"]["img_mode"] == "RGB"
    assert (options.pretrained.pretrained_model, options.memory.micro_batch_size, config["wandb"]) == (
        None,
        None,
        {"project": "mine"},
    )


@pytest.mark.parametrize(
    "overrides, phrase",
    [
        (["Global.eval_batch_step=[0,", "200]"], "put quotes"),
        (["Global.save_model_dir=my", "runs"], "put quotes"),
        (["Global.epochs_num=3"], "Did you mean Global.epoch_num?"),
        (["Global.grad_accum=3"], "Did you mean Global.grad_accum_steps?"),
        (["epoch_num=3"], "Did you mean Global.epoch_num?"),
        (["global.epoch_num=3"], "Did you mean Global?"),
        (["Train.loader.batch_size=3"], "Did you mean Train.loader.batch_size_per_card?"),
        (["Architecture.Backbone.scal=3"], "Did you mean Architecture.Backbone.scale?"),
        (["Global.epoch_num=ten"], "Global.epoch_num must be a whole number"),
        (["Global.grad_accum_steps=0"], "Global.grad_accum_steps must be"),
        (["Global.use_gpu=maybe"], "Global.use_gpu must be true or false"),
        (["Global.eval_batch_step=[0,0]"], "Global.eval_batch_step must be"),
        (["Optimizer.lr.learning_rate=-1"], "Optimizer.lr.learning_rate must be"),
        (["Eval.loader.num_workers=1.5"], "Eval.loader.num_workers must be"),
        (["Global.epoch_num.x=1"], "is a value, not a section"),
        (["Train="], "no Train section"),
        (["Global.debug=!!python/name:os.system"], "plain values only"),
    ],
)
def test_a_wrong_override_is_refused_by_name(overrides, phrase):
    with pytest.raises(Refusal) as refusal:
        read(*overrides)
    assert phrase in str(refusal.value)


def test_a_misspelt_key_in_yaml_and_a_retired_one_only_warn(tmp_path, caplog):
    read("Global.pretrain_weights=x", path=edited(tmp_path, "  pretrained_model:", "  pretrain_model:"))
    assert "Did you mean Global.pretrained_model?" in caplog.text
    assert "Global.pretrain_weights comes from an old version" in caplog.text


def test_every_shipped_recipe_is_read_without_a_warning(caplog):
    for path in (ROOT / "configs").rglob("*.yml"):
        read(path=path)
    assert not [record for record in caplog.records if record.levelno >= logging.WARNING]


@pytest.mark.parametrize("encoding, mark", [("utf-8", codecs.BOM_UTF8), ("utf-16", b""), ("gbk", b"")])
def test_a_config_from_notepad_reads_the_same(tmp_path, encoding, mark):
    (tmp_path / "a.yml").write_bytes(mark + "# 配置\r\nGlobal: {save_model_dir: 输出, rate: 1e-3}\r\n".encode(encoding))
    assert load_config(tmp_path / "a.yml") == {"Global": {"save_model_dir": "输出", "rate": 0.001}}


@pytest.mark.parametrize(
    "encoding, folder",
    [("gbk", name) for name in ("输出", "D:/训练数据/发票·2", "C:/Users/张三/模型")]
    + [("cp1252", name) for name in ("./año", "./données/modèle", "C:/Users/João", "./Müller/Größe")]
    + [(encoding, "./上海/модель") for encoding in ("utf-8", "utf-16", "utf-32")],
)
def test_one_word_in_a_whole_recipe_is_read_in_its_encoding(tmp_path, caplog, encoding, folder):
    text = (ROOT / "configs/sample/rec.yml").read_text(encoding="utf-8").replace("./output/sample_rec\n", f"{folder}\n")
    (tmp_path / "a.yml").write_bytes(text.encode(encoding))
    assert load_config(tmp_path / "a.yml")["Global"]["save_model_dir"] == folder
    assert (f"read as {encoding}" in caplog.text and folder in caplog.text) != encoding.startswith("utf")


@pytest.mark.parametrize(
    "text, phrase",
    [
        ('Global:\n  save_model_dir: "C:\\Users\\me"\n', "bad.yml:2: .*forward slashes"),
        ("Global:\n\tuse_gpu: false\n", "bad.yml:2: .*spaces, not tabs"),
        ("", "not a recipe"),
        ("a: " + "x" * 2**20, "larger than"),
        ("a: &a [*a]", "nested"),
        ("a: " + "[" * 1000 + "]" * 1000, "nested"),
        ("a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12)), "aliases"),
    ],
    ids=["backslashes", "tabs", "empty", "huge", "circular", "deep", "alias bomb"],
)
def test_a_broken_file_is_refused_with_its_place(tmp_path, text, phrase):
    (tmp_path / "bad.yml").write_text(text, encoding="utf-8")
    with pytest.raises(Refusal, match=phrase):
        read(path=tmp_path / "bad.yml")


def test_a_shipped_recipe_is_found_from_any_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert load_config("configs/det/det_mv3_db.yml")["Architecture"]["algorithm"] == "DB"
    with pytest.raises(Refusal, match="Did you mean configs.det.det_mv3_db.yml"):
        read(path="configs/det/det_mv3_bd.yml")


def test_programs_config_helpers_need_neither_paddle_nor_ppocr_and_let_yamls_error_through(tmp_path, monkeypatch):
    for name in [name for name in sys.modules if name.partition(".")[0] in ("ppocr", "paddle", "numpy")]:
        monkeypatch.setitem(sys.modules, name, None)
    spec = importlib.util.spec_from_file_location("program", ROOT / "tools" / "program.py")
    program = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(program)
    assert program.merge_config(program.load_config(str(V5)), {"Global.seed": 3})["Global"]["seed"] == 3
    (tmp_path / "a.yml").write_text("!!python/object/apply:os.getcwd []", encoding="utf-8")
    with pytest.raises(yaml.constructor.ConstructorError):
        program.load_config(str(tmp_path / "a.yml"))
