"""The names that PaddleOCR's other scripts import. The work is done in `ppocr.training`."""

from __future__ import annotations

import importlib.util
import sys
from pathlib import Path
from typing import Any

_ROOT = Path(__file__).resolve().parents[1]
if str(_ROOT) not in sys.path:
    sys.path.insert(0, str(_ROOT))

# By path, because the config helpers must work where `ppocr` and Paddle cannot be imported.
_spec = importlib.util.spec_from_file_location("_ppocr_config", _ROOT / "ppocr" / "training" / "config" / "__init__.py")
assert _spec is not None and _spec.loader is not None
sys.modules[_spec.name] = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(sys.modules[_spec.name])
_reader = importlib.import_module(f"{_spec.name}.reader")

ArgsParser = _reader.ArgsParser
load_config = _reader.load_config

# What follows `logger` in a call of `train`, with the defaults.
_TRAIN_TAIL: dict[str, Any] = {
    "log_writer": None,
    "scaler": None,
    "amp_level": "O2",
    "amp_custom_black_list": None,
    "amp_custom_white_list": None,
    "amp_dtype": "float16",
    "wd_scheduler": None,
    "ema": None,
}


def merge_config(config: dict[str, Any], opts: dict[str, Any]) -> dict[str, Any]:
    _reader.merge_config(config, opts)
    # A checkout's export script calls nothing else here before it loads Global.pretrained_model.
    if Path(sys.argv[0]).name == "export_model.py" and "Architecture" in config:
        from ppocr.training import scripts

        scripts.prepare_export(config, opts)
    return config


def preprocess(is_train: bool = False) -> tuple[dict[str, Any], Any, Any, Any]:
    """Reads `sys.argv`, and returns the config, the device, the logger and the log writer."""
    from ppocr.training import scripts

    return scripts.preprocess(is_train)


def train(
    config: dict[str, Any],
    train_dataloader: Any,
    valid_dataloader: Any,
    device: Any,
    model: Any,
    loss_class: Any,
    optimizer: Any,
    lr_scheduler: Any,
    post_process_class: Any,
    eval_class: Any,
    pre_best_model_dict: dict[str, Any],
    logger: Any,
    *rest: Any,
    step_pre_epoch: int | None = None,
    **named: Any,
) -> None:
    """Takes every version's arguments: since 2.8 a step count stands before the log writer, and slim omits it."""
    from ppocr.training import scripts

    if rest and isinstance(rest[0], int):
        rest = rest[1:]
    unknown = named.keys() - _TRAIN_TAIL.keys()
    if unknown or len(rest) > len(_TRAIN_TAIL):
        raise TypeError(f"train() got unexpected arguments: {sorted(unknown) or rest[len(_TRAIN_TAIL) :]}")
    log_writer, *amp, wd_scheduler, ema = {**_TRAIN_TAIL, **dict(zip(_TRAIN_TAIL, rest)), **named}.values()
    scripts.train(
        config,
        amp=scripts.amp_options(*amp),
        ema_decay=ema.decay if ema else None,
        train_loader=train_dataloader,
        valid_loader=valid_dataloader,
        model=model,
        loss=loss_class,
        optimizer=optimizer,
        learning_rate=lr_scheduler,
        weight_decay=wd_scheduler,
        post_process=post_process_class,
        metric=eval_class,
        epochs_done=pre_best_model_dict.get("start_epoch", 1) - 1,
        log_writer=log_writer,
    )


def eval(
    model: Any,
    valid_dataloader: Any,
    post_process_class: Any,
    eval_class: Any,
    model_type: Any = None,
    extra_input: bool = False,
    scaler: Any = None,
    amp_level: str = "O2",
    amp_custom_black_list: Any = None,
    amp_custom_white_list: Any = None,
    amp_dtype: str = "float16",
) -> dict[str, Any]:
    from ppocr.training import scripts

    amp = scripts.amp_options(scaler, amp_level, amp_custom_black_list, amp_custom_white_list, amp_dtype)
    return scripts.evaluate(model, valid_dataloader, post_process_class, eval_class, model_type, extra_input, amp)


def get_center(model: Any, eval_dataloader: Any, post_process_class: Any) -> dict[int, Any]:
    from ppocr.training import scripts

    return scripts.character_centres(model, eval_dataloader, post_process_class)
