import ast
import json
import shutil
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from ppocr.inference.reader import Reading
from ppocr.pipeline.labelling import as_line
from ppocr.pipeline.photos import read_photos
from tests.commands.support import rows_in
from tests.pipeline import folders


def as_ppocrlabel_reads(line):
    name, label = line.split("\t")
    for word, python in (("false", "False"), ("true", "True"), ("null", "None")):
        label = label.replace(word, python)
    return name, ast.literal_eval(label)


PIECES = ["true", "false", "null", "rue", "\t", "\n", "\\", '"', "'", "/", "\U00020000", "\u2028", "\0", '"+str(1)+"']


@given(st.lists(st.one_of(st.sampled_from(PIECES), st.text(max_size=2)), max_size=6).map("".join))
def test_any_text_reaches_ppocrlabel_as_that_text(text):
    line = as_line("photos/1.jpg", [Reading([[0, 1], [2, 3]], text, 1.0)])
    expected = [{"transcription": text, "points": [[0, 1], [2, 3]], "difficult": False}]
    assert as_ppocrlabel_reads(line) == ("photos/1.jpg", expected)
    assert json.loads(line.split("\t")[1]) == expected and "\n" not in line


def test_only_unchecked_photos_get_drafts_and_none_is_trained_on(tool, det, rec, tmp_path):
    listed = folders.pages(6)
    photos = folders.ppocrlabel(tmp_path / "我的 photos", listed[:2])
    folders.copy_photos(photos, listed[2:])
    names = [path.name for path, _ in listed]
    with open(photos / "fileState.txt", "a", encoding="utf-8") as checked:
        checked.write(f"C:\\old\\photos\\{names[2]}\t1\n")
    (photos / "Cache.cach").write_text("我的 photos/gone.jpg\t[]\n", encoding="utf-8")
    (photos / "broken.jpg").write_bytes(b"<html>")
    labels = (photos / "Label.txt").read_bytes()
    models = "--det", det.prefix, "--rec", rec.prefix

    output = tool("label", photos, *models).ok().output
    assert "broken.jpg is left out" in output and "3 photos have drafts" in output
    drafts = dict(as_ppocrlabel_reads("\t".join(row)) for row in rows_in(photos / "Cache.cach"))
    assert list(drafts) == [f"我的 photos/{name}" for name in ("gone.jpg", *names[3:])]
    assert any(box["transcription"] for boxes in drafts.values() for box in boxes)
    assert (photos / "Label.txt").read_bytes() == labels
    assert [Path(photo.path).name for photo in read_photos([photos], {}).photos] == names[:2]

    tool("label", photos / "Label.txt", *models).refused("is not a folder")
    shutil.rmtree(photos)
    tool("label", folders.ppocrlabel(photos, listed[:2]), *models).refused("All 2 photos have labels")
