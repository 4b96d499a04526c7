"""Write an inference model: python tools/export_model.py -c CONFIG -o Global.checkpoints=WEIGHTS [--onnx]"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from ppocr.commands.cli import export

if __name__ == "__main__":
    export()
