"""Scores what tools/finetune.py left, in the real `paddleocr` package, beside the score that it reported.

    python benchmarks/pipeline.py OUT

It needs the infer extra.
"""

import json
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from paddleocr import PaddleOCR

from ppocr.metrics.detection import match_boxes


def main():
    out = Path(sys.argv[1])
    ocr = PaddleOCR(paddlex_config=str(out / "pipeline.yaml"), cpu_threads=1)
    right = read = labelled = 0
    for line in (out / "val.txt").read_text(encoding="utf-8").splitlines():
        path, label = line.split("\t")
        (page,), boxes = ocr.predict(path), json.loads(label)
        texts = [box["transcription"] for box in boxes]
        ignored = [text == "###" for text in texts]
        pairs, missed, false = match_boxes([box["points"] for box in boxes], ignored, page["rec_polys"])
        right += sum(texts[label] == page["rec_texts"][found] for label, found in pairs)
        read, labelled = read + len(pairs) + len(false), labelled + len(pairs) + len(missed)
    reported = json.loads((out / "result.json").read_bytes())["after"]
    print(f"paddleocr:   F1 {2 * right / (read + labelled):.3f}, {right} right of {read} read and {labelled} labelled")
    print("result.json: F1 {f1:.3f}, {correct} right of {predicted} read and {labelled} labelled".format(**reported))


if __name__ == "__main__":
    main()
