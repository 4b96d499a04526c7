"""What the server of tests/forking.py imports before it forks."""

import importlib.util

from ppocr.training import cli
from ppocr.training.runtime import process_settings

cli.prepare_for_paddle()
with process_settings.importing():
    for name in ("training.run", "data", "losses", "metrics", "modeling.architectures", "optimizer", "postprocess"):
        importlib.import_module(f"ppocr.{name}")
    for name in filter(importlib.util.find_spec, ("onnx", "onnxruntime")):
        importlib.import_module(name)
