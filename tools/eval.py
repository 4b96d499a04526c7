"""Score a model and show its mistakes: python tools/eval.py -c CONFIG -o Global.checkpoints=WEIGHTS"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from ppocr.commands.cli import evaluate

if __name__ == "__main__":
    evaluate()
