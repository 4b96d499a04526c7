"""The schema of a config: the keys that the trainer reads, their defaults, and the values that they allow."""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass
from typing import Any, Callable, Mapping, NamedTuple

from .errors import Refusal

DEEPEST_RECOMPUTE = 3


class Kind(NamedTuple):
    expected: str
    allows: Callable[[Any], bool]
    convert: Callable[[Any], Any] = lambda value: value

    def read(self, name: str, value: Any) -> Any:
        if not self.allows(value):
            raise Refusal(f"{name} must be {self.expected}, but it is {value!r}.")
        return self.convert(value)


def _is_number(value: Any) -> bool:
    return isinstance(value, (int, float)) and not isinstance(value, bool) and math.isfinite(value)


def whole(least: int, most: float = math.inf) -> Kind:
    expected = f"a whole number from {least} " + ("up" if most == math.inf else f"to {most}")
    return Kind(expected, lambda value: _is_number(value) and value == int(value) and least <= value <= most, int)


def one_of(*words: str) -> Kind:
    return Kind(" or ".join(words), lambda value: value in words)


def or_word(word: str, kind: Kind) -> Kind:
    """`kind`, or a word that is read as None."""
    return Kind(
        f"{word} or {kind.expected}",
        lambda value: value == word or kind.allows(value),
        lambda value: None if value == word else kind.convert(value),
    )


def _is_eval_interval(value: Any) -> bool:
    if isinstance(value, list):
        return len(value) >= 2 and whole(0).allows(value[0]) and COUNT.allows(value[1])
    return COUNT.allows(value)


def _ranks(value: Any) -> list[str]:
    return [part.strip() for part in str(value).strip("[]").split(",")]


COUNT = whole(1)
SWITCH = Kind("true or false", lambda value: isinstance(value, int) and value in (0, 1), bool)
POSITIVE = Kind("a number above 0", lambda value: _is_number(value) and value > 0)
NOT_NEGATIVE = Kind("a number from 0 up", lambda value: _is_number(value) and value >= 0)
SHARE = Kind("a number from 0 to 1", lambda value: _is_number(value) and 0 <= value <= 1)
PATH = Kind("a path", lambda value: isinstance(value, str) or type(value) is int, str)
NAMES = Kind(
    "a name or a list of names",
    lambda value: isinstance(value, str) or (isinstance(value, list) and all(isinstance(v, str) for v in value)),
    lambda value: tuple(name.strip() for name in (value.split(",") if isinstance(value, str) else value)),
)
_EVAL_INTERVAL = Kind(
    "a number of updates, or [start, every]",
    _is_eval_interval,
    lambda value: (int(value[0]), int(value[1])) if isinstance(value, list) else int(value),
)
_RANKS = Kind(
    'ranks such as "0,1"',
    lambda value: all(part.isdecimal() for part in _ranks(value)),
    lambda value: tuple(map(int, _ranks(value))),
)
_SHARE_BELOW_ONE = Kind("a number from 0 to below 1", lambda value: SHARE.allows(value) and value < 1)
_FINE_TUNE = Kind(
    "true, false or as_written",
    lambda value: value == "as_written" or SWITCH.allows(value),
    lambda value: value if value == "as_written" else bool(value),
)
_RECOMPUTE = Kind(
    f"true, false or a level up to {DEEPEST_RECOMPUTE}",
    lambda value: isinstance(value, int) and 0 <= value <= DEEPEST_RECOMPUTE,
    int,
)
# PaddleX writes OFF, which YAML reads as false where it has no quotes.
_AMP_LEVEL = Kind(
    "O0, OD, O1, O2 or OFF",
    lambda value: value in ("O0", "OD", "O1", "O2", "OFF", False),
    lambda value: "O0" if value in ("OFF", False) else value,
)
# PaddleX's benchmarks write this one as text.
_SWITCH_OR_WORD = Kind(
    SWITCH.expected,
    lambda value: SWITCH.allows(value) or value in ("True", "False"),
    lambda value: value in (1, "True"),
)


def _option(kind: Kind, default: Any = None) -> Any:
    return dataclasses.field(default=default, metadata={"kind": kind})


@dataclass(frozen=True)
class Options:
    """The `Global` section. docs/options.md says what each key means. A new one goes last."""

    epoch_num: int = _option(COUNT, 1)
    save_model_dir: str = _option(PATH, "./output")
    seed: int = _option(whole(0, 2**32 - 1), 1024)
    max_steps: int | None = _option(COUNT)
    early_stop_patience: int | None = _option(COUNT)
    max_restarts: int = _option(whole(0), 2)

    log_smooth_window: int = _option(COUNT, 20)
    print_batch_step: int = _option(COUNT, 10)
    print_mem_info: bool = _option(_SWITCH_OR_WORD, True)
    log_ranks: tuple[int, ...] = _option(_RANKS, (0,))
    use_wandb: bool | None = _option(SWITCH)  # None: on if the config has a wandb section
    use_visualdl: bool = _option(SWITCH, False)

    eval_batch_step: int | tuple[int, int] = _option(_EVAL_INTERVAL, 2000)
    eval_batch_epoch: int = _option(whole(0), 0)
    cal_metric_during_train: bool = _option(SWITCH, False)
    calc_epoch_interval: int = _option(COUNT, 1)

    save_epoch_step: int | None = _option(COUNT)
    save_interval_minutes: float = _option(NOT_NEGATIVE, 10)
    keep_checkpoints: int | None = _option(or_word("all", whole(0)))
    uniform_output_enabled: bool = _option(SWITCH, False)

    checkpoints: str | None = _option(PATH)
    auto_resume: bool = _option(SWITCH, False)
    pretrained_model: str | None = _option(PATH)
    pretrained_dict_path: str | None = _option(PATH)
    freeze_bn: bool = _option(SWITCH, False)
    freeze_layers: tuple[str, ...] = _option(NAMES, ())

    character_dict_path: str | None = _option(PATH)
    use_space_char: bool = _option(SWITCH, False)
    max_text_length: int | None = _option(COUNT)
    max_bad_sample_ratio: float = _option(SHARE, 0.2)

    grad_accum_steps: int = _option(COUNT, 1)
    micro_batch_size: int | None = _option(or_word("auto", COUNT))
    use_recompute: int | None = _option(or_word("auto", _RECOMPUTE))

    use_gpu: bool = _option(SWITCH, False)
    use_xpu: bool = _option(SWITCH, False)
    use_npu: bool = _option(SWITCH, False)
    use_mlu: bool = _option(SWITCH, False)
    use_gcu: bool = _option(SWITCH, False)
    use_metax_gpu: bool = _option(SWITCH, False)
    use_iluvatar_gpu: bool = _option(SWITCH, False)
    use_sync_bn: bool = _option(SWITCH, False)
    to_static: bool = _option(SWITCH, False)

    use_amp: bool = _option(SWITCH, False)
    amp_level: str = _option(_AMP_LEVEL, "O2")
    amp_dtype: str = _option(one_of("float16", "bfloat16"), "float16")
    amp_custom_black_list: tuple[str, ...] = _option(NAMES, ())
    amp_custom_white_list: tuple[str, ...] = _option(NAMES, ())
    scale_loss: float = _option(POSITIVE, 1.0)
    use_dynamic_loss_scaling: bool = _option(SWITCH, False)

    use_ema: bool = _option(SWITCH, False)
    ema_decay: float = _option(_SHARE_BELOW_ONE, 0.9998)
    ema_gamma: float = _option(POSITIVE, 2000)
    ema_decay_type: str = _option(one_of("threshold", "exponential", "normal"), "threshold")
    ema_filter_no_grad: bool = _option(SWITCH, False)

    character_dict_encoding: str | None = _option(PATH._replace(expected="the name of an encoding"))
    normalize_dictionary: bool = _option(SWITCH, True)
    loader_timeout_seconds: float = _option(NOT_NEGATIVE, 300)
    eval_cache_mb: float = _option(NOT_NEGATIVE, 256)
    use_shrink_schedule: bool = _option(SWITCH, False)
    trial_batch: bool = _option(SWITCH, True)

    fine_tune: bool | str = _option(_FINE_TUNE, False)
    pretrained_weight_share: float = _option(_SHARE_BELOW_ONE, 0)
    backbone_lr_scale: float = _option(POSITIVE, 1)
    new_characters: str | None = _option(PATH._replace(expected="some characters"))
    batch_by_width: bool = _option(SWITCH, False)
    fast_paths: bool = _option(SWITCH, True)

    @classmethod
    def read(cls, section: Mapping[str, Any]) -> Options:
        return cls(
            **{
                field.name: field.metadata["kind"].read(f"Global.{field.name}", section[field.name])
                for field in dataclasses.fields(cls)
                if not is_unset(section.get(field.name))
            }
        )


def _unchecked(names: str) -> dict[str, Kind | None]:
    """Keys whose values are for their readers to check. They are listed so that a misspelling can be told."""
    return dict.fromkeys(names.split())


TRAINING_SECTIONS = ("Global", "Architecture", "Loss", "Optimizer", "PostProcess", "Metric", "Train")

# The keys beside `Options`, by their section. `dataset`, `loader` and `sampler` are those of Train and of Eval.
SECTION_KEYS: dict[str, dict[str, Kind | None]] = {
    "": _unchecked(" ".join(TRAINING_SECTIONS) + " Eval Test wandb profiler_options"),
    # The components and upstream's other scripts read these. A host may add more.
    "Global": _unchecked("""
        algorithm character_type class_path d2s_train_image_shape debug distributed eval_class_path export_with_pir
        find_unused_parameters infer_img infer_list infer_mode input_size kie_det_model_dir kie_rec_model_dir
        label_list max_seq_len merge_no_span_structure model_name pdx_model_name rec_char_dict_path save_inference_dir
        save_res_path box_format valid_set max_new_tokens infer_visual_type
    """),
    "Optimizer": {
        "beta1": SHARE,
        "beta2": SHARE,
        **_unchecked("name lr regularizer epsilon momentum weight_decay clip_norm clip_norm_global"),
    },
    "Optimizer.lr": {
        "learning_rate": NOT_NEGATIVE,
        "warmup_epoch": NOT_NEGATIVE,
        **_unchecked("name warmup_steps decay_epochs values step_size gamma end_lr max_lr"),
    },
    "Optimizer.regularizer": {"factor": NOT_NEGATIVE},
    "dataset": {
        "data_dir": PATH,
        **_unchecked("name label_file_list ratio_list transforms ext_op_transform_idx ds_width"),
        **_unchecked("delimiter encoding quoting extra_columns"),
    },
    "loader": {
        "batch_size_per_card": COUNT,
        "num_workers": whole(0),
        "shuffle": SWITCH,
        "drop_last": SWITCH,
        **_unchecked("use_shared_memory collate_fn"),
    },
    "sampler": {"first_bs": COUNT, **_unchecked("name scales fix_bs divided_factor is_training ratio_wh max_w")},
}

# `Global` keys that old versions of PaddleOCR read, and what to do about each. {} is the override for that.
RETIRED_KEYS = {
    "pretrain_weights": "To start from those weights, use {}",
    "load_static_weights": "You can remove it.",
}


def known_keys(section: str) -> set[str]:
    options = dataclasses.fields(Options) if section == "Global" else ()
    return {*SECTION_KEYS.get(section, ()), *(field.name for field in options)}


def is_unset(value: Any) -> bool:
    """Recipes leave a key empty to turn it off, and people write Python's None for that."""
    return value in (None, "", "None", "none")
