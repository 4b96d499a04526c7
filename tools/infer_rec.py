"""Read text lines: python tools/infer_rec.py -c CONFIG -o Global.checkpoints=WEIGHTS Global.infer_img=PATH"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from ppocr.commands.cli import infer_rec

if __name__ == "__main__":
    infer_rec()
