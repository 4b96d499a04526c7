"""Gives one label in twenty a typing slip, and counts how many of the report's likely wrong labels are those.

python benchmarks/wrong_labels.py PHOTOS OUT/pipeline.yaml    # photos that the pipeline has not trained on
"""

import random
import sys
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from ppocr.pipeline import pipeline_file, reading, wrong_labels
from ppocr.pipeline.photos import read_photos

SHARE = 0.05
SLIP = "slip"


def main():
    photos = read_photos([Path(sys.argv[1])], {}).photos
    reader = reading.open_reader(pipeline_file.read(Path(sys.argv[2])), {}, {}, photos[0].is_crop)
    characters = [each for photo in photos for box in photo.texts for each in box.text if each.isalnum()]
    generator = random.Random(0)

    def with_slip(box):
        """A character is replaced or left out."""
        if not box.text or generator.random() >= SHARE:
            return box
        place = generator.randrange(len(box.text))
        typed = generator.choice(["", generator.choice([each for each in characters if each != box.text[place]])])
        return box._replace(text=box.text[:place] + typed + box.text[place + 1 :] or "x", source=SLIP)

    spoilt = [replace(photo, boxes=list(map(with_slip, photo.boxes))) for photo in photos]
    slips = sum(box.source == SLIP for photo in spoilt for box in photo.boxes)
    listed = wrong_labels.find(reading.judge(reader, spoilt), reader)
    others = [line.comparison[:2] for line in listed if line.labels[0].source != SLIP]
    print(f"{len(listed) - len(others)} of the {len(listed)} labels listed are among the {slips} slips.")
    print("The others, with their readings:", others)


if __name__ == "__main__":
    main()
