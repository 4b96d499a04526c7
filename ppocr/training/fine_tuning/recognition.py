"""What fine-tuning changes in a recognition recipe."""

from __future__ import annotations

from ..data.labels.reading import RunLabels
from ..data.section import Section
from .editor import Editor

# They teach a model general robustness over millions of steps. In a short run they only move it away from the data.
_AUGMENTATIONS = ("RecConAug", "RecAug", "SVTRRecAug", "BaseDataAugmentation")
_LEARNING_NECKS = ("svtr", "lightsvtr", "rnn")
_CTC_FIELDS = ["image", "label", "length"]


def adapt(editor: Editor, labels: RunLabels) -> None:
    modes = [mode for mode in ("Train", "Eval") if editor.config.get(mode)]
    editor.remove_transforms("Train", _AUGMENTATIONS)
    if editor.get("Architecture.Head.name") not in ("MultiHead", "CTCHead") or editor.is_overridden("Loss"):
        return
    _train_ctc_alone(editor, modes)
    # A neck of its own can learn as much as the whole model does, forgets less, and needs a fraction of the memory.
    neck = editor.get(_neck_key(editor)) or {}
    if neck.get("encoder_type", neck.get("name")) in _LEARNING_NECKS and not editor.is_overridden(
        "Global.backbone_lr_scale"
    ):
        editor.set("Global.freeze_layers", editor.get("Global.freeze_layers") or ["backbone"])
    tables = [labels.of(Section(editor.config, mode)).table for mode in modes]
    longest = max((len(label) for table in tables for label in table.labels()), default=0)
    editor.set("Global.max_text_length", max(longest, editor.get("Global.max_text_length") or 0))
    _use_deployed_widths(editor, modes[-1])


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
    has_one_width = editor.get("Architecture.Backbone.name") == "SVTRNet" or editor.get("Architecture.Transform")
    if resize and resize.get("padding", True) and not has_one_width:
        editor.set("Global.batch_by_width", True)
