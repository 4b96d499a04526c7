"""Times one epoch of a recipe's training reader, in the checkout that is the working folder. Used by speed.py."""

import logging
import sys
import time
from pathlib import Path

import yaml

sys.path.insert(0, ".")

import paddle

config = yaml.safe_load(Path(sys.argv[1]).read_text(encoding="utf-8"))
if Path("ppocr/training").is_dir():
    from ppocr.training.data.loading.loader import open_loader
    from ppocr.training.runtime import process_settings
    from ppocr.training.runtime.tensors import to_tensors

    process_settings.keep_freed_memory()
    source = open_loader(config, "Train")
    batches = (to_tensors(batch.fields) for batch in source.batches(1, range(len(source.batch_sizes(1)))))
else:
    from ppocr.data import build_dataloader

    batches = build_dataloader(config, "Train", paddle.set_device("cpu"), logging.getLogger())

started = time.perf_counter()
samples = sum(len(batch[0]) for batch in batches)
print("milliseconds", 1000 * (time.perf_counter() - started) / samples)
