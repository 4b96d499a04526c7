"""Writes labels as each tool does. A writer maps {image's name: label} to {file's name: text}."""

import csv
import io
import json
from pathlib import Path
from xml.sax.saxutils import escape, quoteattr

from tests.training.data.sets import png

WIDTH, HEIGHT = 200, 100
PHOTO = png(height=HEIGHT, width=WIDTH)


def box(text, left=10, top=20, right=90, bottom=40):
    return text, [[left, top], [right, top], [right, bottom], [left, bottom]]


def save(folder, files, images=(), encoding="utf-8", ending="\n"):
    for name, content in {**dict.fromkeys(images, PHOTO), **files}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        is_text = isinstance(content, str)
        (folder / name).write_bytes(content.replace("\n", ending).encode(encoding) if is_text else content)
    return folder


def box_texts(labels):
    return [box.text for sample in labels for box in sample.boxes if box.text]


def stem(name):
    return Path(name).stem


def flat(points, gap=","):
    return gap.join(str(value) for point in points for value in point)


def sides(points):
    (left, top), _, (right, bottom), _ = points
    return left, top, right - left, bottom - top


def as_json(content):
    return json.dumps(content, ensure_ascii=False, indent=1)


def table(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n", **dialect).writerows(rows)
    return text.getvalue()


def boxes_as_dicts(boxes):
    return [{"transcription": text, "points": points, "difficult": False} for text, points in boxes]


def ppocrlabel(photos, top="photos", spell=lambda boxes: json.dumps(boxes, ensure_ascii=False)):
    return {"Label.txt": "".join(f"{top}/{name}\t{spell(boxes_as_dicts(boxes))}\n" for name, boxes in photos.items())}


def python_lists(photos):
    return ppocrlabel(photos, spell=str)


def spreadsheet(photos):
    rows = [(name, json.dumps(boxes_as_dicts(boxes))) for name, boxes in photos.items()]
    return {"mine.csv": table([("image", "label"), *rows])}


def labelme(photos, fields=lambda text: {"label": text, "description": ""}, size=(WIDTH, HEIGHT)):
    def content(name, boxes):
        shapes = [{**fields(text), "points": points, "shape_type": "polygon", "flags": {}} for text, points in boxes]
        return {"version": "5.4.1", "shapes": shapes, "imagePath": name, "imageWidth": size[0], "imageHeight": size[1]}

    return {f"{stem(name)}.json": as_json(content(name, boxes)) for name, boxes in photos.items()}


def anylabeling(photos, label="plate", **options):
    return labelme(photos, lambda text: {"label": label, "description": text, "difficult": False}, **options)


def icdar(photos, file="gt_{}.txt", line=lambda text, points: f"{flat(points)},{text}"):
    return {file.format(stem(name)): "".join(f"{line(*each)}\n" for each in boxes) for name, boxes in photos.items()}


def sroie(photos):
    return icdar(photos, "box/{}.csv")


def mlt(photos):
    return icdar(photos, "{}.txt", lambda text, points: f"{flat(points)},Latin,{text}")


def rctw(photos):
    return icdar(photos, "{}.txt", lambda text, points: f'{flat(points)},0,"{text}"')


def icdar_2013(photos):
    return icdar(photos, line=lambda text, points: f"{flat(points[::2], ' ')} {json.dumps(text, ensure_ascii=False)}")


def icdar_from_a_spreadsheet(photos):
    def rows(boxes):
        return [
            [*["x1", "y1", "x2", "y2", "x3", "y3", "x4", "y4", "text"]],
            *([*sum(points, []), text] for text, points in boxes),
        ]

    return {f"{stem(name)}.csv": table(rows(boxes) if boxes else [], delimiter=";") for name, boxes in photos.items()}


def alto(photos):
    def line(text, points):
        words = "<SP/>".join(f"<String CONTENT={quoteattr(word)}/>" for word in text.split(" "))
        return '<TextLine HPOS="{}" VPOS="{}" WIDTH="{}" HEIGHT="{}">'.format(*sides(points)) + f"{words}</TextLine>\n"

    return {
        f"alto/{stem(name)}.xml": '<?xml version="1.0"?>\n<alto xmlns="http://www.loc.gov/standards/alto/ns-v4#">'
        f"<Description><MeasurementUnit>pixel</MeasurementUnit><sourceImageInformation><fileName>{name}</fileName>"
        f'</sourceImageInformation></Description><Layout><Page WIDTH="{WIDTH}" HEIGHT="{HEIGHT}"><PrintSpace>'
        f"<TextBlock>\n{''.join(line(*each) for each in boxes)}</TextBlock></PrintSpace></Page></Layout></alto>"
        for name, boxes in photos.items()
    }


def page(photos):
    def line(text, points):
        outline = " ".join(f"{x},{y}" for x, y in points)
        words = f"<TextEquiv><Unicode>{escape(text)}</Unicode></TextEquiv>"
        return f'<TextRegion><TextLine><Coords points="{outline}"/>{words}</TextLine>{words}</TextRegion>\n'

    return {
        f"page/{stem(name)}.xml": '<PcGts xmlns="http://schema.primaresearch.org/PAGE/gts/pagecontent/2019-07-15">'
        f'<Page imageFilename="{name}" imageWidth="{WIDTH}" imageHeight="{HEIGHT}">\n'
        f"{''.join(line(*each) for each in boxes)}</Page></PcGts>"
        for name, boxes in photos.items()
    }


def cvat(photos):
    def shape(text, points):
        corners = 'xtl="{:.2f}" ytl="{:.2f}" xbr="{:.2f}" ybr="{:.2f}"'.format(*points[0], *points[2])
        return f'<box label="plate" {corners}><attribute name="text">{escape(text)}</attribute></box>\n'

    images = (
        f'<image name="{name}" width="{WIDTH}" height="{HEIGHT}">{"".join(shape(*each) for each in boxes)}</image>\n'
        for name, boxes in photos.items()
    )
    return {"annotations.xml": f"<annotations><version>1.1</version>\n{''.join(images)}</annotations>"}


def coco(photos):
    images = [{"id": id, "file_name": name, "width": WIDTH, "height": HEIGHT} for id, name in enumerate(photos, 7)]
    annotations = [
        {"image_id": id, "category_id": 1, "bbox": sides(points), "segmentation": [], "attributes": {"text": text}}
        for id, boxes in enumerate(photos.values(), 7)
        for text, points in boxes
    ]
    content = {"categories": [{"id": 1, "name": "word"}], "images": images, "annotations": annotations}
    return {"annotations/instances_default.json": as_json(content)}


def studio_region(id, text, **value):
    shared = {"id": id, "original_width": WIDTH, "original_height": HEIGHT, "to_name": "image"}
    return [
        {**shared, "from_name": "bbox", "type": "rectangle", "value": value},
        {**shared, "from_name": "label", "type": "labels", "value": {**value, "labels": ["Text"]}},
        {**shared, "from_name": "transcription", "type": "textarea", "value": {**value, "text": [text]}},
    ]


def studio_task(name, result, **others):
    return {"annotations": [{"result": result}], "data": {"ocr": f"/data/upload/3/8f3a01bc-{name}"}, **others}


def label_studio(photos):
    def region(id, text, points):
        left, top, width, height = sides(points)
        return studio_region(id, text, x=left / 2, y=top, width=width / 2, height=height, rotation=0)

    tasks = [
        studio_task(name, [result for id, each in enumerate(boxes) for result in region(id, *each)])
        for name, boxes in photos.items()
    ]
    return {"project-3.json": as_json(tasks)}


PHOTO_WRITERS = [
    *(ppocrlabel, python_lists, spreadsheet, labelme, anylabeling, alto, page, cvat, coco, label_studio),
    *(icdar, sroie, mlt, rctw, icdar_2013, icdar_from_a_spreadsheet),
]


def rec_gt(crops):
    return {"rec_gt.txt": "".join(f"{name}\t{text}\n" for name, text in crops.items())}


def easyocr(crops):
    return {"labels.csv": "filename,words\n" + "".join(f"{name},{text}\n" for name, text in crops.items())}


def text_first(crops):
    return {"mine.tsv": "text\tfile\n" + table([(text, name) for name, text in crops.items()], delimiter="\t")}


def gt_txt(crops):
    return {f"{stem(name)}.gt.txt": f"{text}\n" for name, text in crops.items()}


def studio_crops(crops):
    results = ([{"from_name": "words", "type": "textarea", "value": {"text": [text]}}] for text in crops.values())
    return {"project-3.json": as_json(list(map(studio_task, crops, results)))}


CROP_WRITERS = [rec_gt, easyocr, text_first, gt_txt, studio_crops]
