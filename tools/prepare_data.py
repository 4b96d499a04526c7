"""Split labelled photos and cut their crops: python tools/prepare_data.py PHOTOS --out output/data"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from ppocr.commands.pipeline import prepare_data

if __name__ == "__main__":
    prepare_data()
