"""Post-processing, under PaddleOCR's names."""

from __future__ import annotations

from typing import Any, Mapping

from ppocr.postprocess.db import DBPostProcess, DistillationDBPostProcess
from ppocr.postprocess.text import ClsPostProcess, CTCLabelDecode, DistillationCTCLabelDecode
from ppocr.registry import construct, look_up

POST_PROCESSES: dict[str, type] = {
    cls.__name__: cls
    for cls in (ClsPostProcess, CTCLabelDecode, DBPostProcess, DistillationCTCLabelDecode, DistillationDBPostProcess)
}


def build_post_process(config: Mapping[str, Any], global_config: Mapping[str, Any] | None = None) -> Any:
    arguments = dict(config)
    name = arguments.pop("name", None)
    if name == "None":
        return None
    # Global.model_name is the name for export; here, model_name picks the members of a distillation model.
    shared = {key: value for key, value in (global_config or {}).items() if key != "model_name"}
    return construct(look_up("post-process", name, POST_PROCESSES), arguments, shared)
