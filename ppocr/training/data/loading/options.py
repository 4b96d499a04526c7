"""The options for loading data."""

from __future__ import annotations

from dataclasses import dataclass

from ...option_kinds import COUNT, NOT_NEGATIVE, PATH, SHARE, SWITCH, Kind, OptionGroup, option, unchecked, whole


@dataclass(frozen=True)
class LoadingOptions(OptionGroup):
    """How samples are loaded, and how many may be bad."""

    max_bad_sample_ratio: float = option(SHARE, 0.2)
    loader_timeout_seconds: float = option(NOT_NEGATIVE, 300)
    eval_cache_mb: float = option(NOT_NEGATIVE, 256)
    use_shrink_schedule: bool = option(SWITCH, False)
    batch_by_width: bool = option(SWITCH, False)


# The keys of the parts of a Train or Eval section.
DATA_KEYS: dict[str, dict[str, Kind | None]] = {
    "dataset": {
        "data_dir": PATH,
        **unchecked("name label_file_list ratio_list transforms ext_op_transform_idx ds_width"),
        **unchecked("delimiter encoding quoting extra_columns text_field"),
    },
    "loader": {
        "batch_size_per_card": COUNT,
        "num_workers": whole(0),
        "shuffle": SWITCH,
        "drop_last": SWITCH,
        **unchecked("use_shared_memory collate_fn"),
    },
    "sampler": {"first_bs": COUNT, **unchecked("name scales fix_bs divided_factor is_training ratio_wh max_w")},
}
