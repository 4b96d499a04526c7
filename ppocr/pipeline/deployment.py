"""Exports a pipeline's models, and makes the folder that runs them on another machine."""

from __future__ import annotations

import copy
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Mapping

import yaml

from ppocr.inference.export import description
from ppocr.inference.export.checking import suits_onednn
from ppocr.inference.export.folder import export
from ppocr.inference.predictors import DetectorSettings
from ppocr.inference.preprocessing import Preprocessing
from ppocr.training.compat import published
from ppocr.training.config import Config
from ppocr.training.config.reader import dump_config
from ppocr.training.runtime import files
from ppocr.training.text import bidi_order
from ppocr.training.text.dictionary import REORDERING_MODELS

from . import pipeline_file
from .configs import set_detector_size
from .models import Model
from .pipeline_file import Pipeline

_README = """\
# Reading photos with these models

```sh
pip install paddleocr onnxruntime    # or paddlepaddle 3 in place of onnxruntime
python read.py PHOTO
```

The folder can be moved, and run from anywhere. `pipeline.yaml` has the settings. Each model is here in Paddle's format
and as ONNX.

## paddleocr

```python
from read import load, read

ocr = load()
for text, confidence, corners in read(ocr, "PHOTO"):
    print(text)
```

`load` is `PaddleOCR(paddlex_config="pipeline.yaml")`, called from this folder, and takes that class's other arguments.
`read` decodes a photo as training did (upright, with transparency on white), and puts right-to-left text in logical
order.
"""
_RAPIDOCR = """
## RapidOCR

```python
from rapidocr import RapidOCR

ocr = RapidOCR(params={{
{params}}})
print(ocr("PHOTO").txts)
```

Run it from this folder. It scales photos and cuts lines in its own way, so a few readings differ.
"""


def export_pipeline(pipeline: Pipeline[Model], folder: Path) -> None:
    """Writes pipeline.yaml, and for each model TASK/inference and TASK/config.yml."""
    modules: dict[str, Config] = {"det": {"model_name": published.DEFAULTS["det"], "model_dir": None}}
    for task, model in pipeline.models.items():
        modules[task] = _export(model, folder / task, pipeline.settings)
    pipeline_file.write(folder / pipeline_file.NAME, replace(pipeline, models=modules))  # type: ignore[arg-type]


def _export(model: Model, folder: Path, settings: DetectorSettings) -> Config:
    """Returns the model's part of pipeline.yaml."""
    trained = model.load()
    config = copy.deepcopy(trained.config)
    if model.task == "det":
        config["PostProcess"].update(settings.thresholds, box_type="quad")
        set_detector_size(config, settings)
    preprocessing = Preprocessing.of(config)
    # PaddleOCR(paddlex_config=...) puts its default names over the file's, and refuses a folder of another name.
    *_, graph = export(config, trained.model, folder / "inference", ["onnx"], is_named=False)
    files.write_text(folder / "config.yml", dump_config(config))
    name = description.model_name(config, model.task)
    module: Config = {
        "model_name": description.STAND_IN_NAMES["rec"] if name in REORDERING_MODELS else name,  # read.py reorders
        "model_dir": f"{model.task}/inference",
    }
    if preprocessing.needs_input_shape:
        module["input_shape"] = list(preprocessing.line_shape or ())
    if not suits_onednn(graph, preprocessing):
        module["engine_config"] = {"paddle_static": {"run_mode": "paddle"}}
    return module


def write_folder(folder: Path, pipeline: Path, models: Mapping[str, Path]) -> None:
    """It holds no photo, label or path of the user's."""
    for task, model in models.items():
        shutil.copytree(model, folder / task)
    files.write_text(folder / pipeline.name, pipeline_file.relocated(pipeline, {task: task for task in models}))
    shutil.copyfile(Path(__file__).with_name("deployed_script.py"), folder / "read.py")
    shutil.copyfile(bidi_order.__file__, folder / "bidi_order.py")
    rapidocr = _for_rapidocr(folder) if "det" in models else ""
    if rapidocr and "cls" in models:
        rapidocr += "It cannot run this direction classifier, so it misreads upside-down text.\n"
    files.write_text(folder / "README.md", _README + rapidocr)


def _for_rapidocr(folder: Path) -> str:
    def steps(task: str) -> Config:
        content = yaml.load((folder / task / description.DESCRIPTION).read_bytes(), description.LOADER)
        return {name: given for item in content["PreProcess"]["transform_ops"] for name, given in item.items()}

    pipeline = pipeline_file.read(folder / pipeline_file.NAME)
    settings = pipeline.settings._asdict()
    normalize = steps("det")["NormalizeImage"]
    params = {
        "Global.use_cls": False,
        "Global.text_score": pipeline.score_thresh,
        "Global.max_side_len": settings.pop("max_side_limit"),
        "Det.model_path": "det/inference.onnx",
        **{f"Det.{name}": value for name, value in settings.items()},
        "Det.use_dilation": False,
        "Det.mean": normalize.get("mean", [0.485, 0.456, 0.406]),
        "Det.std": normalize.get("std", [0.229, 0.224, 0.225]),
        "Rec.model_path": "rec/inference.onnx",
        "Rec.rec_img_shape": steps("rec")["RecResizeImg"]["image_shape"],
        "Rec.rec_batch_num": 1,
    }
    return _RAPIDOCR.format(params="".join(f"    {name!r}: {value!r},\n" for name, value in params.items()))
