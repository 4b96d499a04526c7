"""Drafts labels for new photos: python tools/label.py PHOTOS --pipeline output/mine/pipeline.yaml"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from ppocr.commands.pipeline import label

if __name__ == "__main__":
    label()
