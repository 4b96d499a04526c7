"""A published name leads to a model and its dictionary, whichever one host is reachable, or none."""

import hashlib

import pytest
import yaml

from ppocr.training.compat import published, upstream_dictionaries
from ppocr.training.data.labels.dictionary import find_dictionary
from ppocr.training.errors import Refusal
from ppocr.training.pretrained.sources import default_model, locate
from tests.harness import ROOT
from tests.training.pretrained.files import CHARACTERS, INFERENCE, WEIGHTS, tar_of, write

NAME = "PP-OCRv6_small_rec"
DICTIONARY = "dict/ppocrv6_dict.txt"
SERVER = "https://paddle-model-ecology.bj.bcebos.com/paddlex"
WEIGHTS_URL = f"{SERVER}/official_pretrained_model/{NAME}_pretrained.pdparams"
ARCHIVE_URL = f"{SERVER}/official_inference_model/paddle3.0.0/{NAME}_infer.tar"
ARCHIVE = tar_of({f"{NAME}_infer/{name}": content for name, content in INFERENCE.items()})
HUBS = {
    "huggingface": f"https://huggingface.co/PaddlePaddle/{NAME}/resolve/main/",
    "aistudio": f"https://git.aistudio.baidu.com/api/v1/repos/PaddleX/{NAME}/media/",
    "modelscope": f"https://modelscope.cn/api/v1/models/PaddlePaddle/{NAME}/repo?Revision=master&FilePath=",
}
TEXT = "".join(f"{character}\n" for character in CHARACTERS)


def on_hub(hub):
    return {HUBS[hub] + name: content for name, content in INFERENCE.items()}


@pytest.fixture
def is_upstreams(monkeypatch):
    """The test's dictionary has the checksum of the real one."""
    monkeypatch.setitem(upstream_dictionaries.SHA256, DICTIONARY, hashlib.sha256(TEXT.encode()).hexdigest())


def test_paddles_server_alone_gives_the_weights_and_the_recipes_dictionary(internet, is_upstreams):
    internet.files = {WEIGHTS_URL: WEIGHTS, ARCHIVE_URL: ARCHIVE}
    source = locate(NAME, "setting")
    assert (list(source.read_weights()), source.dictionary(), source.location) == (["w"], CHARACTERS, NAME)
    assert find_dictionary(f"ppocr/utils/{DICTIONARY}").read_text(encoding="utf-8") == TEXT
    assert not any("github" in host for host in internet.tried)


def test_a_model_whose_list_is_not_the_repositorys_file_keeps_its_own(internet):
    internet.files = {WEIGHTS_URL: WEIGHTS, ARCHIVE_URL: ARCHIVE}
    assert locate(NAME, "setting").dictionary() == CHARACTERS
    with pytest.raises(Refusal, match="Could not download ppocrv6_dict.txt"):
        find_dictionary(f"ppocr/utils/{DICTIONARY}")


def test_github_alone_gives_a_dictionary(internet, is_upstreams):
    internet.files = {f"{upstream_dictionaries.BASE_URL}/ppocr/utils/{DICTIONARY}": TEXT.encode()}
    assert find_dictionary(f"ppocr/utils/{DICTIONARY}").read_text(encoding="utf-8") == TEXT


@pytest.mark.parametrize("host", [*HUBS, "bos"])
def test_any_one_host_gives_the_inference_model(internet, host):
    internet.files = on_hub(host) if host in HUBS else {ARCHIVE_URL: ARCHIVE}
    source = locate(NAME, "setting")
    assert (source.dictionary(), source.model_name()) == (CHARACTERS, NAME)
    internet.tried.clear()
    assert locate(source.location, "setting").graph == source.graph and not internet.tried


def test_the_hub_chosen_for_paddlex_is_asked_first(internet, monkeypatch):
    monkeypatch.setenv("PADDLE_PDX_MODEL_SOURCE", "ModelScope")
    internet.files = {WEIGHTS_URL: WEIGHTS, **on_hub("huggingface"), **on_hub("modelscope")}
    assert locate(NAME, "setting").dictionary() == CHARACTERS
    assert set(internet.tried) == {"modelscope.cn"}


def test_a_login_page_is_not_taken_for_a_model(internet):
    internet.files = {**dict.fromkeys(on_hub("huggingface"), b"<html>\nPlease: log in"), **on_hub("modelscope")}
    assert locate(NAME, "setting").dictionary() == CHARACTERS


def test_a_mirror_stands_in_for_every_host(internet, monkeypatch, is_upstreams):
    monkeypatch.setenv("PPOCR_MODEL_URL", "https://mirror.test/models/")
    internet.files = {f"https://mirror.test/models/{NAME}_pretrained.pdparams": WEIGHTS}
    internet.files[f"https://mirror.test/models/{NAME}_infer.tar"] = ARCHIVE
    assert locate(NAME, "setting").dictionary() == CHARACTERS
    assert set(internet.tried) == {"mirror.test"}


def test_offline_the_models_that_paddleocr_has_used_are_enough(internet, tmp_path, is_upstreams, caplog):
    with pytest.raises(Refusal, match=f"{NAME}_pretrained.pdparams.*modelscope: .*refused.*holds none"):
        default_model("rec")
    used = tmp_path / "paddlex" / "official_models" / "PP-OCRv6_medium_rec"
    write(used, INFERENCE)
    source = locate(default_model("rec"), "--rec")
    assert (source.location, source.dictionary()) == (str(used), CHARACTERS)
    assert "Starting from PP-OCRv6_medium_rec" in caplog.text
    internet.tried.clear()
    assert find_dictionary(f"ppocr/utils/{DICTIONARY}").read_text(encoding="utf-8") == TEXT and not internet.tried


@pytest.mark.parametrize(
    "url, stands_in",
    [
        (WEIGHTS_URL, True),
        ("https://paddleocr.bj.bcebos.com/pretrained/PPLCNetV3_x0_75_ocr_det.pdparams", True),
        ("https://paddleocr.bj.bcebos.com/some_model/best_accuracy.pdparams", False),
        (f"https://someone.bj.bcebos.com/{NAME}_pretrained.pdparams", False),
        ("https://files.test/mine.pdparams", False),
    ],
)
def test_offline_a_file_of_the_same_name_stands_in_for_a_published_address_only(internet, tmp_path, url, stands_in):
    write(tmp_path / "cache" / "models", {url.rpartition("/")[2]: WEIGHTS})
    if stands_in:
        assert list(locate(url, "setting").read_weights()) == ["w"]
        internet.files[f"{url}.other"] = b""
    with pytest.raises(Refusal, match="404" if stands_in else "refused.*save it as"):
        locate(url, "setting")


@pytest.mark.parametrize(
    "name, phrase",
    [("PP-OCRv5_mobil_rec", "Did you mean PP-OCRv5_mobile_rec"), ("PP-LCNet_x1_0_textline_ori", "PaddleClas.*cls_mv3")],
)
def test_another_name_is_explained(internet, name, phrase):
    with pytest.raises(Refusal, match=phrase):
        locate(name, "setting")


def test_the_published_names_are_the_recipes_and_have_their_dictionaries():
    sections = [yaml.load(path.read_bytes(), yaml.CSafeLoader)["Global"] for path in (ROOT / "configs").rglob("*.y*ml")]
    for name, dictionary in published.DICTIONARIES.items():
        named = [section.get("character_dict_path") or "" for section in sections if section.get("model_name") == name]
        assert any(path.endswith(dictionary or "") for path in named), name
    assert {name for section in sections if "_det" in (name := section.get("model_name") or "")} <= {*published.NAMES}
