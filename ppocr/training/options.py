"""The schema of a config. The groups of `Global` options are defined beside their owners, and gathered here."""

from __future__ import annotations

import dataclasses
from typing import Any, Mapping

from .checkpoint.options import CheckpointOptions
from .data.labels.options import TextOptions
from .data.loading.options import DATA_KEYS, LoadingOptions
from .fine_tuning.options import FineTuningOptions
from .option_kinds import NOT_NEGATIVE, SHARE, Kind, unchecked
from .pretrained.options import PretrainedOptions
from .reporting.options import ReportingOptions
from .runtime.options import DeviceOptions, RuntimeOptions
from .step.options import AmpOptions, EmaOptions, MemoryOptions, ScheduleOptions


@dataclasses.dataclass(frozen=True)
class Options:
    """The `Global` section. A part that needs one group takes that group alone."""

    schedule: ScheduleOptions = ScheduleOptions()
    memory: MemoryOptions = MemoryOptions()
    amp: AmpOptions = AmpOptions()
    ema: EmaOptions = EmaOptions()
    checkpoint: CheckpointOptions = CheckpointOptions()
    pretrained: PretrainedOptions = PretrainedOptions()
    fine_tuning: FineTuningOptions = FineTuningOptions()
    text: TextOptions = TextOptions()
    loading: LoadingOptions = LoadingOptions()
    reporting: ReportingOptions = ReportingOptions()
    device: DeviceOptions = DeviceOptions()
    runtime: RuntimeOptions = RuntimeOptions()

    @classmethod
    def read(cls, section: Mapping[str, Any]) -> Options:
        return cls(**{name: group.read(section) for name, group in vars(cls()).items()})

    def by_key(self) -> dict[str, Any]:
        """Every option's value, under the key that users write."""
        return {key: value for group in vars(self).values() for key, value in vars(group).items()}


TRAINING_SECTIONS = ("Global", "Architecture", "Loss", "Optimizer", "PostProcess", "Metric", "Train")

# The keys beside `Options`, by their section. `dataset`, `loader` and `sampler` are those of Train and of Eval.
SECTION_KEYS: dict[str, dict[str, Kind | None]] = {
    "": unchecked(" ".join(TRAINING_SECTIONS) + " Eval Test wandb profiler_options"),
    # The components and upstream's other scripts read these. A host may add more.
    "Global": unchecked("""
        algorithm character_type class_path d2s_train_image_shape debug distributed eval_class_path export_with_pir
        find_unused_parameters infer_img infer_list infer_mode input_size kie_det_model_dir kie_rec_model_dir
        label_list max_seq_len merge_no_span_structure model_name pdx_model_name rec_char_dict_path save_inference_dir
        save_res_path box_format valid_set max_new_tokens infer_visual_type
    """),
    "Optimizer": {
        "beta1": SHARE,
        "beta2": SHARE,
        **unchecked("name lr regularizer epsilon momentum weight_decay clip_norm clip_norm_global"),
    },
    "Optimizer.lr": {
        "learning_rate": NOT_NEGATIVE,
        "warmup_epoch": NOT_NEGATIVE,
        **unchecked("name warmup_steps decay_epochs values step_size gamma end_lr max_lr"),
    },
    "Optimizer.regularizer": {"factor": NOT_NEGATIVE},
    **DATA_KEYS,
}

# `Global` keys that old versions of PaddleOCR read, and what to do about each. {} is the override for that.
RETIRED_KEYS = {
    "pretrain_weights": "To start from those weights, use {}",
    "load_static_weights": "You can remove it.",
}


def known_keys(section: str) -> set[str]:
    options = Options().by_key() if section == "Global" else ()
    return {*SECTION_KEYS.get(section, ()), *options}
