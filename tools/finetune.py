"""From labelled photos to models for paddleocr: python tools/finetune.py PHOTOS --out output/mine"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from ppocr.commands.pipeline import finetune

if __name__ == "__main__":
    finetune()
