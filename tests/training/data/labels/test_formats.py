"""Each tool's files give the labels that were drawn and typed in it."""

import io
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from ppocr.training.causes import Cause
from ppocr.training.data.labels.reading import read_labels
from ppocr.training.data.labels.settings import LabelKind, LabelSettings
from ppocr.training.data.loading import images
from ppocr.training.data.loading.loader import open_loader
from ppocr.training.errors import Refusal
from tests.training.data.labels import tools
from tests.training.data.labels.tools import box, save
from tests.training.data.sets import det_config, load, rec_config

NAMES = ["a.png", "b 2.png", "图.png", "d.1.png"]
CORNERS = "10,20,90,20,90,40,10,40"


def contents(labels):
    """The text of a crop, or the texts and points of a photo's boxes, by the image's name."""
    return {
        Path(each.image).name: each.text or [("###" if box.is_ignored else box.text, box.points) for box in each.boxes]
        for each in labels
    }


def read(folder, files, images=("a.png",), **options):
    return read_labels([save(folder, files, images)], LabelSettings(**options))


def texts_in(labels):
    return [text for boxes in contents(labels).values() for text, _ in boxes]


texts = st.text("ab19,;'\"\\<&é中 ", min_size=1, max_size=8).map(lambda text: " ".join(text.split())).filter(bool)
boxes = st.builds(box, texts, st.integers(0, 50), st.integers(0, 30), st.integers(60, 200), st.integers(40, 100))
savings = st.fixed_dictionaries(
    {"encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]), "ending": st.sampled_from(["\n", "\r\n", "\r"])}
)


def read_back(folder, **answers):
    """`answers` are the right values of the settings that a refusal may ask for."""
    try:
        return contents(read_labels([folder], LabelSettings()))
    except Refusal as refusal:
        asked = {name: value for name, value in answers.items() if f"{name}={str(value).lower()}" in str(refusal)}
        assert asked, refusal
        return contents(read_labels([folder], LabelSettings(**asked)))


@pytest.mark.parametrize("write", tools.PHOTO_WRITERS)
@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(photos=st.dictionaries(st.sampled_from(NAMES), st.lists(boxes, max_size=3)), saving=savings)
def test_photos_read_back_the_same_from_every_format(tmp_path_factory, write, photos, saving):
    photos = {**photos, "first.png": [box("Gate 47"), box('1,5" or 2', top=50, bottom=70)]}
    folder = save(tmp_path_factory.mktemp("photos"), write(photos), photos, **saving)
    assert read_back(folder, quoting=False) == photos


@pytest.mark.parametrize("write", tools.CROP_WRITERS)
@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(crops=st.dictionaries(st.sampled_from(NAMES), texts), saving=savings)
def test_crops_read_back_the_same_from_every_format(tmp_path_factory, write, crops, saving):
    crops = {**crops, "first.png": '1,5" or 2'}
    folder = save(tmp_path_factory.mktemp("crops"), write(crops), crops, **saving)
    assert read_back(folder, quoting=False) == crops


@pytest.mark.parametrize("write", tools.PHOTO_WRITERS)
def test_a_detector_trains_on_a_folder_in_any_format(tmp_path, write):
    photos = {"a.png": [box("A1"), box("###", top=50, bottom=70)], "b.png": [box("B2")]}
    config = det_config(tmp_path, [])
    config["Eval"]["dataset"]["label_file_list"] = [str(save(tmp_path / "photos", write(photos), photos))]
    batches = load(config, "Eval")
    assert [batch.fields[2][0].tolist() for batch in batches] == [[each[1] for each in b] for b in photos.values()]
    assert [batch.fields[3][0].tolist() for batch in batches] == [[False, True], [False]]


@pytest.mark.parametrize("write", tools.CROP_WRITERS)
def test_a_recogniser_trains_on_a_folder_in_any_format_wherever_it_is(tmp_path, write):
    crops, fingerprints = {"a.png": "12", "b.png": "345"}, set()
    for place in (tmp_path / "here", tmp_path / "there"):
        config = rec_config(place)
        config["Train"]["dataset"]["label_file_list"] = [str(save(place / "crops", write(crops), crops))]
        loader = open_loader(config, "Train")
        assert list(loader.reader.table) == [("crops/a.png", "12"), ("crops/b.png", "345")]
        fingerprints.add(loader.fingerprint)
    assert len(fingerprints) == 1


@pytest.mark.parametrize(
    "lines, expected",
    [
        (["Latin,Gate 47", "Latin,###", "None,###", "Arabic,1,5"], ["Gate 47", "###", "###", "1,5"]),
        (["LATIN ,a", "Latin,b", "Tamil,c"], ["a", "b", "c"]),
        (['"Latin","a"', '"Latin","b"'], ["a", "b"]),
        (["Latin,America", "Bakery"], None),
        (["a,", "1,5,", "b,"], ["a", "1,5", "b"]),
        (['0,"出口"', '1,"###"', '1,"a"'], ["出口", "###", "###"]),
        (["####Exit", "#######"], ["Exit", "###"]),
        (["1,250,000", "12,50", "JALAN 18,", "2,4,Main St", "x"], None),
        (['"Daily"', "Total 1,000.50", "NULL"], None),
        (['"a, b"', "c", '"5"""'], ["a, b", "c", '5"']),
        (["TOTAL,,", "NO 2,JALAN,KL", "a,b,"], ["TOTAL", "NO 2,JALAN,KL", "a,b"]),
    ],
)
def test_what_follows_icdars_corners(tmp_path, lines, expected):
    labels = read(tmp_path, {"a.txt": "".join(f"{CORNERS},{line}\n" for line in lines)})
    assert contents(labels) == {"a.png": [box(text) for text in expected or lines]}


@pytest.mark.parametrize("text, written", [("Exit", ",Exit"), ("1,000", ",1,000"), ("7", ",7"), (None, "")])
@pytest.mark.parametrize("count", [3, 7])
def test_icdar_outlines_of_more_corners(tmp_path, count, text, written):
    top = [[100 + 12 * step, 60 + step % 2] for step in range(count)]
    points = top + [[x, y + 20] for x, y in top[::-1]]
    assert contents(read(tmp_path, {"a.txt": tools.flat(points) + written})) == {"a.png": [(text, points)]}


@pytest.mark.parametrize("line, field", [("Deutsch,W{}", "last"), ("W{},0.9", "first")])
def test_an_unknown_icdar_column_is_asked_about(tmp_path, line, field):
    files = {"a.txt": "".join(f"{CORNERS},{line.format(number)}\n" for number in range(4))}
    with pytest.raises(Refusal, match=f"text_field={field} +'W0'"):
        read(tmp_path, files)
    assert texts_in(read(tmp_path, files, text_field=field)) == ["W0", "W1", "W2", "W3"]


@pytest.mark.parametrize("first, usable", [("Shop 12, 3 May 2024", 1), ("n/a,20,90,20,90,40,10,40,A1", 0)])
def test_a_title_above_icdars_boxes_is_passed_over_and_a_damaged_box_is_not(tmp_path, first, usable):
    assert len(read(tmp_path, {"a.txt": f"{first}\n\n{CORNERS},B2\n"})) == usable


def shapes(labels, descriptions):
    pairs = list(zip(labels, [*descriptions, *[""] * len(labels)]))
    return tools.labelme({"a.png": list(map(box, pairs))}, lambda pair: dict(zip(("label", "description"), pair)))


TYPED = ["A1", "B2", "C3", "D4"]
CODES = [f"X{number}" for number in range(10)]


@pytest.mark.parametrize(
    "labels, descriptions, expected",
    [
        (["plate"] * 10, TYPED, TYPED + [None] * 6),
        (["plate", "sign"] * 5, TYPED, TYPED + [None] * 6),
        (["车牌"] * 10, TYPED[:1], TYPED[:1] + [None] * 9),
        (["NAME", "DATE", "SUM", "ID"], TYPED, TYPED),
        (["plate"] * 3, [], [None] * 3),
        (CODES, ["blurry"], CODES),
        (["30", "50"] * 5, [], ["30", "50"] * 5),
    ],
)
def test_a_class_or_a_remark_is_never_taken_for_the_text(tmp_path, labels, descriptions, expected):
    assert texts_in(read(tmp_path, shapes(labels, descriptions))) == expected


@pytest.mark.parametrize(
    "labels, descriptions",
    [(["plate", "sign"] * 5, []), (["name", "date", "sum"], ["A1"]), (CODES, ["checked"] * 10), (["LP"] * 10, [])],
)
def test_where_the_field_is_unclear_only_a_detector_goes_on(tmp_path, labels, descriptions):
    files = shapes(labels, descriptions)
    with pytest.raises(Refusal, match="text_field=label"):
        read(tmp_path, files)
    assert texts_in(read(tmp_path, files, text_field="label")) == labels
    assert texts_in(read(tmp_path, files, needs_box_texts=False)) == [None] * len(labels)


def test_each_folder_has_its_own_field_and_a_class_in_one_is_a_class_in_all(tmp_path):
    save(tmp_path / "1", shapes(CODES, []), ["a.png"])
    save(tmp_path / "2", shapes(["plate"] * 4, TYPED), ["a.png"])
    save(tmp_path / "3", shapes(["plate"], []), ["a.png"])
    assert tools.box_texts(read_labels([tmp_path], LabelSettings())) == CODES + TYPED


def marked_photo(orientation, size, suffix):
    """Black, with a white box where `tools.box` is in the pixels as they are stored."""
    pixels = np.zeros((size[1], size[0], 3), np.uint8)
    pixels[20:40, 10:90] = 255
    exif, content = Image.Exif(), io.BytesIO()
    exif[0x0112] = orientation
    Image.fromarray(pixels).save(content, {"jpg": "JPEG", "png": "PNG", "webp": "WEBP"}[suffix], exif=exif)
    return content.getvalue()


def white_box(pixels):
    rows, columns = np.nonzero(pixels[:, :, 0] > 128)
    return [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("size, suffix", [((200, 100), "jpg"), ((100, 100), "png"), ((200, 100), "webp")])
def test_boxes_land_on_their_text_whichever_way_the_tool_showed_the_photo(tmp_path, orientation, size, suffix):
    name, photo = f"a.{suffix}", marked_photo(orientation, size, suffix)
    upright = images.decode(photo)
    as_stored = tools.anylabeling({name: [box("A1")]}, size=size)
    as_shown = tools.labelme({name: [box("A1", *map(int, white_box(upright)))]}, size=upright.shape[1::-1])
    for files in (as_stored, as_shown):
        for ignores in (False, True):
            (sample,) = read(tmp_path, {name: photo, **files}, (), ignores_orientation=ignores)
            points = np.array(sample.boxes[0].points)
            assert [*points.min(axis=0), *points.max(axis=0)] == white_box(images.decode(photo, ignores))


def test_boxes_follow_a_resized_photo_and_one_of_another_shape_is_left_out(tmp_path):
    files = tools.labelme({"a.png": [box("A1", 20, 40, 180, 80)]}, size=(400, 200))
    labels = read(tmp_path, {**files, **tools.labelme({"b.png": [box("B2")]}, size=(100, 200))}, ["a.png", "b.png"])
    assert contents(labels) == {"a.png": [box("A1")]}
    assert labels.left_out[Cause.OTHER_SIZE].places == [("b.json", "b.png is 200 x 100, and was labelled as 100 x 200")]


@pytest.mark.parametrize("placeholder", ["TEMPORARY", "待识别", "NULL", "无法识别", "锁定框：待检测"])
def test_ppocrlabels_placeholders_are_no_text_and_other_tools_words_are(tmp_path, placeholder):
    photos = {"a.png": [box(placeholder)]}
    assert texts_in(read(tmp_path / "1", tools.ppocrlabel(photos))) == [None]
    assert texts_in(read(tmp_path / "2", tools.icdar(photos))) == [placeholder]
    crops = {"a_crop_0.png": placeholder, "word.png": placeholder}
    labels = read(tmp_path / "3", tools.rec_gt(crops), crops)
    assert contents(labels) == {"word.png": placeholder} and labels.left_out.counts() == {Cause.UNTYPED: 1}


def test_label_studios_rotation_polygons_and_unchecked_work(tmp_path):
    turned = tools.studio_region("r", "Up", x=50, y=10, width=20, height=30, rotation=90)
    outline = tools.studio_region("p", "Tri", points=[[10, 10], [40, 10], [25, 50]])
    skipped = {"result": tools.studio_region("s", "Skipped", x=1, y=1, width=9, height=9), "was_cancelled": True}
    checked = {**tools.studio_task("a.png", []), "annotations": [skipped, {"result": turned + outline}]}
    predicted = {**tools.studio_task("b.png", []), "annotations": [], "predictions": [{"result": turned}]}
    labels = read(tmp_path, {"project.json": json.dumps([checked, predicted])}, ["a.png", "8f3a01bc-b.png"])
    assert contents(labels) == {
        "a.png": [("Up", [[100, 10], [100, 50], [70, 50], [70, 10]]), ("Tri", [[20, 10], [80, 10], [50, 50]])]
    }
    assert labels.doubtful.counts() == {Cause.UNLABELLED: 1}


def test_cvats_rotation_and_an_attribute_of_another_name(tmp_path):
    shape = (
        '<box label="plate" xtl="40" ytl="40" xbr="80" ybr="60" rotation="90"><attribute name="no">A1</attribute></box>'
    )
    files = {"annotations.xml": f'<annotations><image name="a.png">{shape * 3}</image></annotations>'}
    with pytest.raises(Refusal, match=r"text_field=no +\['A1'\]"):
        read(tmp_path, files, ["images/a.png"])
    expected = ("A1", [[70, 30], [70, 70], [50, 70], [50, 30]])
    assert contents(read(tmp_path, files, (), text_field="no")) == {"a.png": [expected] * 3}


def test_a_cvat_project_has_a_folder_for_each_subset(tmp_path):
    content = tools.cvat({"a.png": [box("A1")], "b.png": [box("B2")]})["annotations.xml"]
    content = content.replace('"a.png"', '"a.png" subset="Train"').replace('"b.png"', '"a.png" subset="Test"')
    labels = read(tmp_path, {"annotations.xml": content}, ["images/Train/a.png", "images/Test/a.png"])
    assert {Path(each.image).parent.name: each.boxes[0].text for each in labels} == {"Train": "A1", "Test": "B2"}


def test_a_gt_txt_goes_with_ocropus_binarised_line(tmp_path):
    assert contents(read(tmp_path, {"1.gt.txt": "A1"}, ["1.bin.png", "1.nrm.png"])) == {"1.bin.png": "A1"}


def test_cocos_outlines_crowds_and_numeric_texts(tmp_path):
    annotations = [
        {"image_id": 1, "segmentation": [[1, 1, 50, 1, 25, 30]], "bbox": [1, 1, 49, 29], "utf8_string": "Tri"},
        {"image_id": 1, "segmentation": {"counts": "0"}, "bbox": [10, 20, 80, 20], "iscrowd": 1},
        {"image_id": 1, "bbox": [10, 20, 80, 20], "utf8_string": 47},
    ]
    files = {"coco.json": json.dumps({"annotations": annotations, "images": [{"id": 1, "file_name": "a.png"}]})}
    assert contents(read(tmp_path, files)) == {"a.png": [("Tri", [[1, 1], [50, 1], [25, 30]]), box("###"), box("47")]}


def test_alto_in_millimetres_with_a_hyphen(tmp_path):
    words = '<String CONTENT="ein"/><SP/><String CONTENT="Bei" SUBS_CONTENT="Beispiel"/><HYP CONTENT="-"/>'
    line = f'<TextLine><Shape><Polygon POINTS="100 200 900 200 900 400 100 400"/></Shape>{words}</TextLine>'
    content = (
        '<?xml version="1.0" encoding="ISO-8859-1"?><!-- <b>é</b> --><a:alto xmlns:a="x"><a:Description>'
        '<a:MeasurementUnit>mm10</a:MeasurementUnit></a:Description><a:Layout><a:Page WIDTH="2000" HEIGHT="1000">'
        f"{line}</a:Page></a:Layout></a:alto>"
    )
    assert contents(read(tmp_path, {"a.xml": content.encode("latin-1")})) == {"a.png": [box("ein Bei-")]}


def test_pages_main_reading_its_words_and_its_regions_without_lines(tmp_path):
    def reading(text, index=1):
        return f'<TextEquiv index="{index}"><Unicode>{text}</Unicode></TextEquiv>'

    old_points = "".join(f'<Point x="{x}" y="{y}"/>' for x, y in box("")[1])
    coords = '<Coords points="10,20 90,20 90,40 10,40"/>'
    content = (
        f"<PcGts><Page><TextRegion><TextLine>{coords}{reading('second', 2)}{reading('main')}</TextLine>"
        f"<TextLine><Coords>{old_points}</Coords><Word>{reading('two')}</Word><Word>{reading('words')}</Word>"
        f"</TextLine></TextRegion><TextRegion>{coords}{reading('a paragraph')}</TextRegion></Page></PcGts>"
    )
    assert contents(read(tmp_path, {"a.xml": content})) == {"a.png": [box("main"), box("two words"), box("###")]}


@pytest.mark.parametrize("entity", ['"made up"', 'SYSTEM "other.txt"'])
def test_xml_entities_are_not_read(tmp_path, entity):
    content = tools.cvat({"a.png": [box("TEXT")]})["annotations.xml"].replace("TEXT", "&x;")
    with pytest.raises(Refusal, match=r"annotations\.xml .*declares the entity x"):
        read(tmp_path, {"annotations.xml": f"<!DOCTYPE annotations [<!ENTITY x {entity}>]>{content}"})


@pytest.mark.parametrize(
    "content",
    [
        "",
        '{"shapes": [{"label": "A1", "poi',
        '{"shapes": 7}',
        '{"shapes": [null]}',
        '{"shapes": [{"label": "A1"}]}',
        '{"shapes": [{"label": "A1", "points": [1, 2], "shape_type": "rectangle"}]}',
        '{"shapes": [{"label": "A1", "points": "corner"}]}',
        '{"shapes": [{"label": "A1", "points": [[1, 2, 3]], "flags": ["x"]}]}',
    ],
)
def test_a_malformed_file_is_named_and_the_others_are_read(tmp_path, content):
    labels = read(tmp_path, {**tools.labelme({"a.png": [box("A1")]}), "b.json": content}, ["a.png", "b.png"])
    assert list(contents(labels)) == ["a.png"] and labels.kind is LabelKind.BOXES
    assert [source for finding in labels.left_out.values() for source, _ in finding.places] == ["b.json"]


def test_a_gt_txt_of_two_lines_is_left_out_and_a_list_may_have_that_name(tmp_path):
    labels = read(tmp_path / "1", {"a.gt.txt": "see b.png now\n\n", "b.gt.txt": "one\ntwo"}, ["a.png", "b.png"])
    assert contents(labels) == {"a.png": "see b.png now"} and labels.left_out.counts() == {Cause.SEVERAL_LINES: 1}
    listed = read(tmp_path / "2", {"train.gt.txt": "a.png\t1\nb.png\t2\n"}, ["a.png", "b.png"])
    assert contents(listed) == {"a.png": "1", "b.png": "2"}


def test_a_crop_that_label_studio_submitted_empty_has_no_label(tmp_path):
    results = {"a.png": [{"type": "textarea", "value": {"text": ["A1"]}}], "b.png": []}
    tasks = [{"annotations": [{"result": result}], "data": {"ocr": name}} for name, result in results.items()]
    labels = read(tmp_path, {"project.json": json.dumps(tasks)}, results)
    assert contents(labels) == {"a.png": "A1"} and labels.left_out.counts() == {Cause.EMPTY_LABEL: 1}


def test_coco_with_an_empty_outline_or_a_repeated_id(tmp_path):
    annotations = [{"image_id": 1, "segmentation": [[]], "bbox": [10, 20, 80, 20], "text": "A1"}]
    content = {"images": [{"id": 1, "file_name": "a.png"}], "annotations": annotations}
    assert contents(read(tmp_path, {"coco.json": json.dumps(content)})) == {"a.png": [box("A1")]}
    content["images"].append({"id": 1, "file_name": "b.png"})
    with pytest.raises(Refusal, match="several images have one id"):
        read(tmp_path, {"coco.json": json.dumps(content)}, ["b.png"])


def test_the_mark_of_an_ignored_box_may_have_a_line_end(tmp_path):
    assert texts_in(read(tmp_path, tools.ppocrlabel({"a.png": [box("###\r\n")]}))) == ["###"]
