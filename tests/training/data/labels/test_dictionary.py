import hashlib
import unicodedata

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ppocr.training.compat import upstream_dictionaries
from ppocr.training.data.labels.dictionary import prepare_dictionary, read_dictionary
from ppocr.training.errors import Refusal
from tests.training.data.sets import labels_of, rec_config, write_lines


def test_a_clean_dictionary_stays_where_it_is(tmp_path):
    config = rec_config(tmp_path, characters=["a", " ", "<unk>", '"', "\u2126", "\u0958"])
    assert prepare_dictionary(config) == tmp_path / "dict.txt"


@settings(max_examples=100, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck))
@given(
    entries=st.lists(st.sampled_from('ab1,;"é中文 '), unique=True).map(lambda drawn: ["发", "票", *drawn]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "gb18030"]),
    ending=st.sampled_from(["\n", "\r\n", "\r", "\n\n", "\t\n"]),
    habits=st.sets(st.sampled_from(["header", "decomposed", "quoted"])),
)
def test_every_form_gives_the_clean_file(tmp_path, entries, encoding, ending, habits):
    config = rec_config(tmp_path, ["发票"], entries)
    if encoding == "gb18030":  # so few characters are too few to guess from
        config["Global"]["character_dict_encoding"] = encoding
    quoted = {",": '","', '"': '""""'} if "quoted" in habits else {}
    text = "".join(quoted.get(entry, entry) + ending for entry in ["character"] * ("header" in habits) + entries)
    content = unicodedata.normalize("NFD" if "decomposed" in habits else "NFC", text).encode(encoding)
    (tmp_path / "dict.txt").write_bytes(content)
    path = prepare_dictionary(config)
    assert path.name == "dict.txt" and config["Global"]["character_dict_path"] == str(path)
    assert path.read_bytes().decode().splitlines() == read_dictionary(path) == entries
    assert (tmp_path / "dict.txt").read_bytes() == content


def test_labels_and_dictionary_both_in_gbk(tmp_path):
    labels = ["发票号码", "中华人民共和国", "总金额", "北京市朝阳区", "有限公司", "生产日期", "欢迎光临"] * 4
    config = rec_config(tmp_path, labels, sorted(set("".join(labels))))
    for path in (tmp_path / "train.txt", tmp_path / "dict.txt"):
        path.write_bytes(path.read_bytes().decode().encode("gbk"))
    config["Global"]["character_dict_encoding"] = config["Train"]["dataset"]["encoding"] = "gbk"
    prepare_dictionary(config)
    assert labels_of(config) == labels


def test_blank_lines_can_be_kept_for_old_weights(tmp_path, log):
    config = rec_config(tmp_path, characters=["a", "", "b"])
    assert read_dictionary(prepare_dictionary({**config, "Global": dict(config["Global"])})) == ["a", "b"]
    assert "normalize_dictionary=false" in log.text
    config["Global"]["normalize_dictionary"] = False
    assert read_dictionary(prepare_dictionary(config)) == ["a", "", "b"]


def test_auto_is_built_from_the_labels_and_reaches_every_holder(tmp_path):
    config = rec_config(tmp_path, ["b a", "e\u0301"])
    config["Global"]["character_dict_path"] = "auto"
    config["PostProcess"] = {"character_dict_path": "auto"}
    path = prepare_dictionary(config)
    assert read_dictionary(path) == ["a", "b", "é"]
    assert config["PostProcess"]["character_dict_path"] == str(path)


def test_auto_prefers_the_dictionary_saved_with_a_checkpoint(tmp_path):
    config = rec_config(tmp_path, ["ab"])
    config["Global"]["character_dict_path"] = "auto"
    write_lines(tmp_path / "run" / "dictionary" / "dict.txt", "zyab")
    assert read_dictionary(prepare_dictionary(config, tmp_path / "run" / "best_model")) == list("zyab")


def test_a_recipes_dictionary_is_downloaded_checked_and_cached(tmp_path, server, monkeypatch):
    def prepare():
        return prepare_dictionary({"Global": {"character_dict_path": "./ppocr/utils/dict/en_dict.txt"}})

    monkeypatch.setenv("PPOCR_DICTIONARY_URL", server)
    with pytest.raises(
        Refusal, match=f"Could not download en_dict.txt from {server}/ppocr/utils/en_dict.txt.*save it as"
    ):
        prepare()
    remote = write_lines(tmp_path / "ppocr" / "utils" / "en_dict.txt", "abc")
    with pytest.raises(Refusal, match="SHA-256"):
        prepare()
    monkeypatch.setitem(upstream_dictionaries.SHA256, "en_dict.txt", hashlib.sha256(remote.read_bytes()).hexdigest())
    path = prepare()
    remote.unlink()
    assert prepare() == path == tmp_path / "cache" / "dictionaries" / "en_dict.txt"


@pytest.mark.parametrize(("lines", "message"), [(None, "does not exist"), ([], "0 lines"), (["abc"], "each line")])
def test_what_is_no_dictionary_is_refused(tmp_path, lines, message):
    config = rec_config(tmp_path, characters=lines or [])
    if lines is None:
        (tmp_path / "dict.txt").unlink()
    with pytest.raises(Refusal, match=message):
        prepare_dictionary(config)
