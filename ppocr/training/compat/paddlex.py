"""What PaddleX expects beside the checkpoints when `uniform_output_enabled` is set."""

from __future__ import annotations

import copy
import json
import logging
import os
import shutil
from pathlib import Path
from typing import Any, Callable, Sequence

from ..config import Config
from ..errors import describe
from ..options import Options
from ..runtime import files
from ..state import BEST, LATEST, Progress
from . import host
from .ascii_paths import ascii_stand_in

logger = logging.getLogger("ppocr")

RESULT_FILE = "train_result.json"
LAST_MODELS = 5


def exporter() -> Callable[..., Any] | None:
    """`export(config, model, folder)`, which checkouts before 2.8 do not have."""
    return host.optional("utils.export_model", "export") or host.optional("inference.export.folder", "export")


def stage(
    config: Config,
    options: Options,
    model: Any,
    staging: Path,
    names: Sequence[str],
    progress: Progress,
    is_done: bool,
    locate: Callable[[str], Path],
) -> None:
    """`locate` finds a file that the run has saved."""
    exported = staging / names[0] / "inference"
    _export(config, model, exported)
    info = {"best_model_dict": progress.best, "epoch": progress.epoch, "global_step": progress.global_step}
    result = _read_result(config, options, locate(RESULT_FILE))
    models = result["models"]
    for name in names:
        if name != names[0] and exported.is_dir():
            shutil.copytree(exported, staging / name / "inference")
        files.write_text(staging / name / f"{name}.info.json", json.dumps(info))
        if name == BEST:
            models["best"] = _entry(name, exported, progress)
        elif name != LATEST:
            entry = _entry(name, exported, progress)
            older = [models[f"last_{place}"] for place in range(1, LAST_MODELS + 1)]
            recent = [entry, *(each for each in older if each.get("pdparams") != entry["pdparams"])]
            kept = (recent[: options.checkpoint.keep_checkpoints] + [{}] * LAST_MODELS)[:LAST_MODELS]
            models.update({f"last_{place}": each for place, each in enumerate(kept, 1)})
    files.write_text(staging / RESULT_FILE, json.dumps({**result, "done_flag": is_done}))


def _export(config: Config, model: Any, target: Path) -> None:
    export = exporter()
    assert export is not None
    try:
        with ascii_stand_in(target) as folder:
            export(copy.deepcopy(config), model, str(folder))
    except Exception as error:
        logger.debug("The export failed", exc_info=True)
        logger.warning("The checkpoint is saved without its inference model: %s", describe(error))
        shutil.rmtree(target, ignore_errors=True)


def _read_result(config: Config, options: Options, path: Path) -> dict[str, Any]:
    if path.is_file():
        try:
            result = json.loads(path.read_bytes())
            if "models" in result:  # after a run that failed, PaddleX leaves only its error there
                return result
        except ValueError:
            logger.warning("%s is damaged, and is started anew.", path)
    section = config["Global"]
    dictionary = options.text.character_dict_path
    return {
        "model_name": section.get("model_name") or section.get("pdx_model_name"),
        "label_dict": os.path.abspath(dictionary) if dictionary and os.path.isfile(dictionary) else "",
        "train_log": "train.log",
        "visualdl_log": "",
        "config": "config.yaml",
        "models": {**{f"last_{place}": {} for place in range(1, LAST_MODELS + 1)}, "best": {}},
    }


def _entry(name: str, exported: Path, progress: Progress) -> dict[str, Any]:
    score = next((progress.best[key] for key in ("acc", "precision", "exp_rate") if key in progress.best), 0)
    is_old_format = any(exported.rglob("inference.pdmodel"))
    paths = {
        "pdparams": f"{name}.pdparams",
        "pdopt": f"{name}.pdopt",
        "pdstates": f"{name}.states",
        "inference_config": "inference/inference.yml",
        "pdmodel": "inference/inference.pdmodel" if is_old_format else "inference/inference.json",
        "pdiparams": "inference/inference.pdiparams",
        **({"pdiparams.info": "inference/inference.pdiparams.info"} if is_old_format else {}),
    }
    return {"score": score, **{key: str(Path(name, path)) for key, path in paths.items()}}
