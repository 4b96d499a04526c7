"""Any label set, saved in any ordinary way, reads back the same."""

import csv
import io
import json
import re
import unicodedata

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ppocr.training.causes import Cause
from ppocr.training.data.labels import text_files
from ppocr.training.data.loading.loader import open_loader
from ppocr.training.errors import Refusal
from tests.training.data.sets import BOX, det_config, labels_of, load, png, rec_config, write_lines, write_set

ALPHABET = "abcXYZ019,;'\"\\/.-éñ中文字"
NAMES = ["a.png", "sub/b.png", "with space.png", "图片/一.png", "café.png", "one, two.png", "[1].png"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("forms")
    for name in NAMES:
        (path / name).parent.mkdir(exist_ok=True)
        (path / name).write_bytes(png())
    return path


def spreadsheet(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n", **dialect).writerows(rows)
    return text.getvalue().splitlines()


def joined(delimiter):
    return lambda rows: [delimiter.join(row) for row in rows]


LAYOUTS = {
    "tab": joined("\t"),
    "space": joined(" "),
    "spaces": joined("    "),
    "comma": joined(","),
    "excel tab": lambda rows: spreadsheet(rows, delimiter="\t"),
    "excel csv": spreadsheet,
    "excel semicolon": lambda rows: spreadsheet(rows, delimiter=";"),
    "all quoted": lambda rows: spreadsheet(rows, quoting=csv.QUOTE_ALL),
    "pandas index": lambda rows: spreadsheet([(str(index), *row) for index, row in enumerate(rows)]),
    "extra column": lambda rows: [f"{name}\t{label}\t0.98" for name, label in rows],
}
# A label that is itself wrapped in quotes cannot be told from a quoted cell; test_doubtful_quotes covers that.
labels = st.text(ALPHABET + " ", min_size=1, max_size=12).map(str.strip).filter(lambda text: text[:1] not in '"')


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(
    rows=st.lists(st.tuples(st.sampled_from(NAMES), labels), max_size=8),
    layout=st.sampled_from(sorted(LAYOUTS)),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "gb18030"]),
    ending=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    title=st.sampled_from([[], ["Labels of 2024"], ["Batch 3", "", "file\tword"]]),
    habits=st.sets(st.sampled_from(["backslashes", "decomposed", "no last newline"])),
)
def test_every_form_reads_back_the_same(folder, rows, layout, encoding, ending, title, habits):
    rows = [("a.png", "中文字"), ("sub/b.png", 'a"b'), *rows]
    written = [(name.replace("/", "\\") if "backslashes" in habits else name, label) for name, label in rows]
    text = ending.join([*title, *LAYOUTS[layout](written)]) + ("" if "no last newline" in habits else ending)
    config = rec_config(folder, characters=ALPHABET)
    if encoding == "gb18030":  # so few lines are too few to guess from
        config["Train"]["dataset"]["encoding"] = encoding
    (folder / "train.txt").write_bytes(
        unicodedata.normalize("NFD" if "decomposed" in habits else "NFC", text).encode(encoding)
    )
    assert list(open_loader(config, "Train").reader.table) == rows


LEGACY = {
    "gbk": "皖A12345 鲁B12345 豫C00001",  # the last two are valid UTF-8 by chance
    "gb18030": "发票号码 中华人民共和国 合计金额 北京市朝阳区 有限公司 生产日期 联系电话 欢迎光临 停车场",
    "cp950": "發票號碼 台北市政府 合計金額 有限公司 生產日期 聯絡電話 歡迎光臨 停車場",
    "cp932": "請求書 ありがとう カタカナ 東京都 株式会社 お支払い",
    "cp949": "영수증 대한민국 합계 서울특별시 주식회사 감사합니다",
    "cp1251": "Москва счёт итого улица телефон спасибо",
    "cp1250": "Łódź čaj přes",
    "cp1252": "café crème año Müller Straße português",
}


def saved_as(folder, labels, encoding):
    config = rec_config(folder, labels, sorted(set("".join(labels))))
    (folder / "train.txt").write_bytes((folder / "train.txt").read_bytes().decode().encode(encoding))
    return config


def offered_for(labels, config):
    """The encodings that the refusal offers beside a line with one of these labels."""
    with pytest.raises(Refusal, match="is not UTF-8") as refusal:
        labels_of(config)
    lines = [line for line in str(refusal.value).splitlines() if any(f"\\t{each}'" in line for each in labels)]
    return [re.search(r"-o Train\.dataset\.encoding=(\S+)", line)[1] for line in lines]


@pytest.mark.parametrize("encoding", LEGACY)
def test_a_code_page_is_never_guessed_and_the_refusal_has_the_right_one(tmp_path, encoding):
    labels = ["1", *LEGACY[encoding].split() * 4]
    config = saved_as(tmp_path, labels, encoding)
    config["Train"]["dataset"]["encoding"] = offered_for(labels, config)[0]
    assert labels_of(config) == labels
    saved_as(tmp_path, labels, "utf-8")  # the key is for those of the listed files that are not Unicode
    assert labels_of(config) == labels


@pytest.mark.parametrize("encoding, text", [("gbk", "皖A1"), ("cp1252", "café")])
@pytest.mark.parametrize("others", [2, 18])
def test_a_file_that_mixes_utf_8_with_a_code_page(tmp_path, encoding, text, others):
    config = rec_config(tmp_path, [text] * (20 - others), sorted(set(text)))
    with open(tmp_path / "train.txt", "ab") as file:
        file.write(f"train/0.png\t{text}\n".encode(encoding) * others)
    config["Train"]["dataset"]["encoding"] = offered_for([text], config)[0]
    assert labels_of(config) == [text] * 20


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@given(
    labels=st.sampled_from([(0xA1, 0xAC), (0xC0, 0x17F), (0x410, 0x44F), (0x627, 0x63A), (0xC15, 0xC28)]).flatmap(
        lambda block: st.lists(st.text(st.integers(*block).map(chr), min_size=1, max_size=8), min_size=1)
    )
)
@settings(max_examples=60)
def test_unicode_is_never_taken_for_a_code_page(folder, encoding, labels):
    lines = [f"{number}.png\t{label}" for number, label in enumerate(labels)]
    (folder / "odd.txt").write_bytes("\n".join(lines).encode(encoding))
    assert [line for _, line in text_files.open_text(str(folder / "odd.txt")).lines()] == lines


@pytest.mark.parametrize("labels", [["鲁B12345", "鲁A0C001"], ["豫C00001"], ["12元", "5元"]])
def test_gbk_that_is_valid_utf_8_is_asked_about_and_the_named_encoding_wins(tmp_path, labels):
    config = saved_as(tmp_path, labels, "gbk")
    with pytest.raises(Refusal, match=f"may be GBK or UTF-8.*\n.*encoding=gb18030 .*{labels[0]}"):
        labels_of(config)
    config["Train"]["dataset"]["encoding"] = "gbk"
    assert labels_of(config) == labels


def test_a_short_word_that_is_valid_utf_8_is_read_in_its_files_code_page(tmp_path):
    labels = ["รถ", "แดง", "ประเทศไทย"]
    config = saved_as(tmp_path, labels, "cp874")
    config["Train"]["dataset"]["encoding"] = "cp874"
    assert labels_of(config) == labels


def test_missing_images_with_garbled_names_lead_to_the_key_too(tmp_path):
    config = rec_config(tmp_path, ["1"])
    (tmp_path / "čaj.png").write_bytes(png())
    (tmp_path / "train.txt").write_bytes("čaj.png\t1\n".encode("cp1250"))
    config["Train"]["dataset"]["encoding"] = "cp1252"
    with pytest.raises(Refusal, match=r"missing image.*Train\.dataset\.encoding"):
        labels_of(config)


def test_a_line_that_is_not_in_the_named_encoding_is_left_out(tmp_path):
    config = rec_config(tmp_path, ["中"] * 9, "中")
    config["Train"]["dataset"]["encoding"] = "utf-8"
    with open(tmp_path / "train.txt", "ab") as file:
        file.write("train/0.png\t中\n".encode("gbk"))
    assert open_loader(config, "Train").left_out == {Cause.UNDECODABLE: 1}


def test_a_quoted_cell_may_be_longer_than_csv_allows_by_default(tmp_path):
    long = {**BOX, "transcription": "a" * 140_000}
    config = det_config(tmp_path, [[BOX]])
    write_lines(tmp_path / "train.txt", spreadsheet([("train/0.png", json.dumps([long]))]))
    assert json.loads(labels_of(config)[0]) == [long]


def test_doubtful_quotes(tmp_path):
    config = rec_config(tmp_path, ["1", '"1,2"'], '12,"')
    with pytest.raises(Refusal, match=r"train\.txt:2.*Train\.dataset\.quoting"):
        labels_of(config)
    for quoting, label in ((True, "1,2"), (False, '"1,2"')):
        config["Train"]["dataset"]["quoting"] = quoting
        assert labels_of(config) == ["1", label]


@pytest.mark.parametrize("literal", [['"1"', "2"], ['"1,2"', '5"'], ['"1,2"', "1,2"], ['"1', '2"']])
def test_quotes_that_no_spreadsheet_would_write_are_text(tmp_path, literal):
    assert labels_of(rec_config(tmp_path, literal, '125,"')) == literal


def test_a_tab_inside_a_label_is_a_space_and_two_lines_are_left_out(tmp_path):
    config = rec_config(tmp_path, ['"1\t2"', '"3\n4"', '"8\n"', "5\xa06", " 7 ", *"123456789"])
    assert labels_of(config) == ["1 2", "8", "5 6", "7", *"123456789"]
    assert open_loader(config, "Train").left_out[Cause.SEVERAL_LINES] == 1


def test_commas_in_every_label_are_ambiguous(tmp_path):
    config = rec_config(tmp_path, ["1", "2"], "120,")
    write_lines(tmp_path / "train.txt", ["train/0.png,1,000", "train/1.png,2,000"])
    with pytest.raises(Refusal, match=r"train\.txt:1.*extra_columns"):
        labels_of(config)
    config["Train"]["dataset"]["extra_columns"] = False
    assert labels_of(config) == ["1,000", "2,000"]


EASY_OCR = ["Total 1,000.50", '"Daily"', "Milk", "a, b, c", '5" nail']


@pytest.mark.parametrize("header", [[], ["filename,words"], ["filename,words,score"], ["id,filename,words"]])
@pytest.mark.parametrize("labels", [EASY_OCR[:2], EASY_OCR[:3], EASY_OCR])
def test_a_csv_file_that_is_never_quoted_keeps_its_labels_whole(tmp_path, header, labels):
    config = rec_config(tmp_path, labels, sorted(set("".join(labels))))
    before, after = "7," * ("id," in "".join(header)), ",0.9" * ("score" in "".join(header))
    write_lines(tmp_path / "train.txt", header + [f"{before}train/0.png,{label}{after}" for label in labels])
    assert labels_of(config) == labels


@pytest.mark.parametrize("labels", [['"Daily"', "Milk"], ['"1,000"', "2,000", "3"]])
def test_quotes_in_a_csv_file_that_may_be_anyones_are_refused(tmp_path, labels):
    config = rec_config(tmp_path, labels, sorted(set("".join(labels))))
    write_lines(tmp_path / "train.txt", ["filename,words", *(f"train/0.png,{label}" for label in labels)])
    with pytest.raises(Refusal, match=r"train\.txt:2.*quoting=true.*quoting=false"):
        labels_of(config)
    config["Train"]["dataset"]["quoting"] = False
    assert labels_of(config) == labels


@pytest.mark.parametrize(
    "lines",
    [['train/0.png, "Gate"', 'train/1.png, "4,7"'], ["train/0.png,Latin,Gate", "train/1.png,Symbols,4,7"]],
    ids=["2013 and 2015", "MLT"],
)
def test_icdars_lists_of_words(tmp_path, lines):
    config = rec_config(tmp_path, ["Gate", "4,7"], "Gate4,7")
    write_lines(tmp_path / "train.txt", lines)
    assert labels_of(config) == ["Gate", "4,7"]


def test_the_header_says_which_column_is_the_label(tmp_path, log):
    config = rec_config(tmp_path, ["1", "2"])
    write_lines(tmp_path / "train.txt", ["path,score,text", "train/0.png,9,1", "train/1.png,8,2"])
    assert labels_of(config) == ["1", "2"]
    assert log.text.count("recognised commas between columns; a header up to line 1; labels in column 3") == 1


@pytest.mark.parametrize("first, second", [("label", "text"), ("class", "plate")])
def test_of_two_columns_that_may_be_the_label_the_user_chooses(tmp_path, first, second):
    config = rec_config(tmp_path, ["1", "2"])
    write_lines(tmp_path / "train.txt", [f"path,{first},{second}", "train/0.png,9,1", "train/1.png,9,2"])
    with pytest.raises(Refusal, match=f"text_field={first} or .*text_field={second}"):
        labels_of(config)
    config["Train"]["dataset"]["text_field"] = second
    assert labels_of(config) == ["1", "2"]


def test_a_table_whose_first_row_has_no_label(tmp_path):
    config = rec_config(tmp_path, ["1"])
    write_lines(tmp_path / "train.txt", ["train/0.png", *["train/0.png,1,,"] * 20])
    assert labels_of(config) == ["1"] * 20


def test_a_list_of_images_draws_among_those_that_exist(tmp_path):
    config = rec_config(tmp_path, ["1", "2"])
    write_lines(tmp_path / "train.txt", [json.dumps(["train/0.png", "gone.png", "train\\1.png"]) + "\t7"] * 12)
    assert len({image.tobytes() for batch in load(config) for image in batch.fields[0]}) == 2


def test_boxes_as_scripts_write_them(tmp_path):
    corners = BOX["points"]
    forms = [
        [BOX],
        str([{**BOX, "difficult": False}]),
        [{**BOX, "points": [[float(x), float(y)] for x, y in corners]}],
        [{**BOX, "points": [[str(x), str(y)] for x, y in corners]}],
        [{"points": sum(corners, [])}],
        str([{**BOX, "transcription": "np.int(1)", "points": [[np.int32(x), np.float32(y)] for x, y in corners]}]),
        " ".join(str([{**BOX, "points": np.array(corners, np.int32)}]).split()),
        '"' + json.dumps([BOX]).replace('"', '""') + '"',
    ]
    for form in forms:
        (batch,) = load(det_config(tmp_path, [form]), "Eval")
        assert batch.fields[2].tolist() == [[corners]], form


def test_labels_of_an_unknown_kind_pass_unaltered(tmp_path):
    config = rec_config(tmp_path, [" \\frac { a } { b } ", "e\u0301", '[{"x": 1}]'])
    config["Train"]["dataset"]["transforms"] = [{"KeepKeys": {"keep_keys": ["label"]}}]
    assert labels_of(config) == [" \\frac { a } { b } ", "e\u0301", '[{"x": 1}]']


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"PK\x03\x04" + bytes(50), "workbook"), (png(), "not a text file"), (b"a" * 2000, r"train\.txt:1 is longer")],
    ids=["workbook", "image", "endless line"],
)
def test_what_is_no_label_file_is_refused(tmp_path, monkeypatch, content, message):
    monkeypatch.setattr(text_files, "MAX_LINE_LENGTH", 1000)
    config = rec_config(tmp_path)
    write_set(tmp_path, []).write_bytes(content)
    with pytest.raises(Refusal, match=message):
        open_loader(config, "Train")
