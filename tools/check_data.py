"""Check a recipe's data without training: python tools/check_data.py -c CONFIG [--json]"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from ppocr.training.cli import check_data

if __name__ == "__main__":
    check_data()
