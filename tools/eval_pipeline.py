"""Score a pair of models end to end: python tools/eval_pipeline.py PHOTOS --det MODEL --rec MODEL"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from ppocr.commands.pipeline import evaluate_pipeline

if __name__ == "__main__":
    evaluate_pipeline()
