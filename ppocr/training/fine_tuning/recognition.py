"""What fine-tuning changes in a recognition recipe."""

from __future__ import annotations

import statistics
import unicodedata

from ..data.labels.reading import RunLabels
from ..data.section import Section
from ..text.normal_form import normalize
from .editor import Editor

# They teach a model general robustness over millions of steps. In a short run they only move it away from the data.
_AUGMENTATIONS = ("RecConAug", "RecAug", "SVTRRecAug", "BaseDataAugmentation")
_LEARNING_NECKS = ("svtr", "lightsvtr", "rnn")
LONG_LINE = 20  # characters. So few such lines are read exactly that accuracy would choose the best model by chance.
_CTC_FIELDS = ["image", "label", "length"]


def adapt(editor: Editor, labels: RunLabels) -> bool:
    """Returns whether the recipe now trains with CTC alone."""
    modes = [mode for mode in ("Train", "Eval") if editor.config.get(mode)]
    editor.remove_transforms("Train", _AUGMENTATIONS)
    if editor.get("Architecture.Head.name") not in ("MultiHead", "CTCHead") or editor.is_overridden("Loss"):
        return False
    _train_ctc_alone(editor, modes)
    neck = editor.get(_neck_key(editor)) or {}
    has_learning_neck = neck.get("encoder_type", neck.get("name")) in _LEARNING_NECKS
    if has_learning_neck and not editor.is_overridden("Global.backbone_lr_scale"):
        editor.set("Global.freeze_layers", ["backbone"])
    # The dictionary may spell a character as a letter and its marks.
    texts = (normalize(text) for mode in modes for text in labels.of(Section(editor.config, mode)).table.labels())
    lengths = [len(unicodedata.normalize("NFD", text)) for text in texts] or [0]
    editor.set("Global.max_text_length", max(max(lengths), editor.get("Global.max_text_length") or 0))
    if statistics.fmean(lengths) > LONG_LINE and editor.get("Metric.name") == "RecMetric":
        editor.set("Metric.main_indicator", "norm_edit_dis")
    editor.set("Global.cal_metric_during_train", False)
    editor.set("Global.to_static", False)
    _use_deployed_widths(editor, modes[-1])
    return True


def _neck_key(editor: Editor) -> str:
    is_multi_head = editor.get("Architecture.Head.name") == "MultiHead"
    return "Architecture.Head.head_list.CTCHead.Neck" if is_multi_head else "Architecture.Neck"


def _train_ctc_alone(editor: Editor, modes: list[str]) -> None:
    """With this loss a MultiHead is built without its guide, so the gradient must get past the CTC neck."""
    editor.set_section("Loss", {"name": "CTCLoss"})
    neck = _neck_key(editor)
    if editor.get(neck) and editor.get(f"{neck}.use_guide"):
        editor.set(f"{neck}.use_guide", False)
    for mode in modes:
        if editor.has_transform(mode, "MultiLabelEncode"):
            editor.put_transform(mode, "CTCLabelEncode", None, before="MultiLabelEncode")
            editor.remove_transforms(mode, ["MultiLabelEncode"])
        editor.put_transform(mode, "KeepKeys", {"keep_keys": list(_CTC_FIELDS)}, before="KeepKeys")


def _use_deployed_widths(editor: Editor, reference_mode: str) -> None:
    resize = Section(editor.config, reference_mode).arguments("RecResizeImg")
    shape = resize.get("image_shape") or editor.get("Global.d2s_train_image_shape")
    if editor.get("Train.sampler") and shape:
        editor.remove("Train.sampler")
        if not editor.get("Train.sampler"):
            editor.set("Train.dataset.name", "SimpleDataSet")
            editor.remove("Train.dataset.ds_width")
            editor.put_transform("Train", "RecResizeImg", {"image_shape": list(shape)}, before="KeepKeys")
    resize = Section(editor.config, reference_mode).arguments("RecResizeImg")
    has_one_width = editor.get("Architecture.Backbone.name") == "SVTRNet" or editor.get("Architecture.Transform")
    if resize and resize.get("padding", True) and not has_one_width:
        editor.set("Global.batch_by_width", True)
