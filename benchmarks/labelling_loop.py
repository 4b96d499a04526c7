"""Labels ten photos, then ten more at a time: those with the most unsure readings, or any. Which teaches more?

    python benchmarks/labelling_loop.py PHOTOS TEST_PHOTOS RECIPE DET REC OUT [--rounds N] [-o KEY=VALUE ...]

The true labels stand in for the corrections. Only the recogniser is fine-tuned, since the ranking is by its confidence.
"""

import argparse
import random
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from ppocr import api
from ppocr.pipeline import datasets, reading, scoring
from ppocr.pipeline.models import identify
from ppocr.pipeline.photos import read_photos
from ppocr.pipeline.pipeline_file import Pipeline

STEP = 10
SURE = 0.9


def fine_tuned(args, photos, name):
    folder = args.out / name
    datasets.write_crops(folder, "train", photos)
    overrides = [
        *("Global.use_gpu=false", "Global.fine_tune=true", "Global.auto_resume=true", "Train.loader.num_workers=0"),
        f"Global.pretrained_model={args.rec}",
        f"Global.save_model_dir={folder / 'run'}",
        f"Train.dataset.data_dir={folder}",
        f"Train.dataset.label_file_list={folder / 'rec_train.txt'}",
        "Eval=null",
        *args.o,
    ]
    return identify("rec", str(api.train(args.recipe, overrides).latest), recipe=args.recipe)


def least_sure_first(reader, photos):
    return sorted(photos, key=lambda photo: -sum(each.confidence < SURE for each in reader.read(photo.pixels())))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("photos", "test", "recipe", "det", "rec", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("-o", nargs="+", default=[], metavar="KEY=VALUE")
    args = parser.parse_args()
    photos = read_photos([args.photos], {}).photos
    test = read_photos([args.test], {}).photos
    random.Random(args.seed).shuffle(photos)
    detector = identify("det", str(args.det))
    models = reading.OpenModels(args.out, are_crops=False)

    def run_round(labelled, order):
        recogniser = fine_tuned(args, labelled, f"{order}_{len(labelled)}")
        reader = models.reader(Pipeline({"det": detector, "rec": recogniser}))
        judged = reading.judge(reader, test)
        texts = sum(len(photo.texts) for photo in labelled)
        print(f"{len(labelled)} photos, {order}, {texts} texts: {scoring.describe(scoring.score(judged))}", flush=True)
        return reader, judged

    ranked = photos[:STEP]
    reader, _ = run_round(ranked, "first")
    for _ in range(args.rounds):
        ranked = ranked + least_sure_first(reader, [photo for photo in photos if photo not in ranked])[:STEP]
        reader, by_rank = run_round(ranked, "ranked")
        _, at_random = run_round(photos[: len(ranked)], "random")
        print("The ranking's gain in F1: {:+.3f} to {:+.3f}".format(*scoring.gain_interval(at_random, by_rank)))


if __name__ == "__main__":
    main()
