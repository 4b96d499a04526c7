"""Train an OCR model: python tools/train.py -c CONFIG [-o KEY=VALUE ...]"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from ppocr.training.cli import train

if __name__ == "__main__":
    train()
