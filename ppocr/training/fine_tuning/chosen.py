"""The settings that trials choose. `Global.settings_to_choose` has those that are still open, with their defaults."""

from __future__ import annotations

import copy
from typing import Collection

from ..checkpoint.stored import Checkpoint
from ..config import Config
from ..config.reader import load_config
from .editor import Editor

OPEN = "settings_to_choose"
FREEZE_LAYERS = "Global.freeze_layers"
BACKBONE_START = "Global.backbone_start_epoch"
REPLAY_WEIGHT = "Global.replay_weight"
REPLAY_LINES = "Global.replay_lines"
LEARNING_RATE = "Optimizer.lr.learning_rate"
VIEWS = "Global.line_views"
EPOCHS = "Global.epoch_num"
WARM_UP = "Optimizer.lr.warmup_epoch"
SAVE_EPOCHS = "Global.save_epoch_step"
KEYS = (FREEZE_LAYERS, BACKBONE_START, REPLAY_WEIGHT, REPLAY_LINES, LEARNING_RATE, VIEWS, EPOCHS, WARM_UP, SAVE_EPOCHS)

WARM_UP_SHARE = 0.1
DEEP_REPLAY_LINES = 800  # the backbone would learn fewer by heart
DEEP_COLUMNS = 1_600_000  # of pixels, in all the epochs that train the backbone: about six minutes of one CPU thread
DEEP_EPOCHS = range(1, 11)
MOST_VIEWS = 3
VIEWED_LINES = 1200  # each view costs a pass through the backbone, and many lines vary enough


def leave_open(editor: Editor) -> None:
    defaults = {key: copy.copy(editor.get(key)) for key in KEYS if not editor.is_overridden(key)}
    editor.config["Global"][OPEN] = defaults


def editor_for(config: Config, overridden: Collection[str]) -> Editor:
    """It changes only the open settings that nobody has edited, and none is open afterwards."""
    defaults = config["Global"].pop(OPEN, None) or {}
    values = Editor(config, ())
    settled = [key for key in KEYS if key not in defaults or values.get(key) != defaults[key]]
    return Editor(config, [*overridden, *settled])


def set_epochs(editor: Editor, epochs: int) -> None:
    editor.set(EPOCHS, epochs)
    editor.set(SAVE_EPOCHS, editor.get(EPOCHS))
    if editor.get(WARM_UP) is not None:
        editor.set(WARM_UP, round(editor.get(EPOCHS) * WARM_UP_SHARE, 2))


def set_deep(editor: Editor, neck_epochs: int, deep_epochs: int) -> None:
    """The user's own number of epochs is shared out in halves."""
    set_epochs(editor, neck_epochs + deep_epochs)
    editor.set(BACKBONE_START, 1 + (neck_epochs // 2 if editor.is_overridden(EPOCHS) else neck_epochs))
    editor.set(REPLAY_LINES, DEEP_REPLAY_LINES)


def views(lines: int) -> int:
    return min(max(VIEWED_LINES // lines, 1), MOST_VIEWS)


def deep_epochs(columns: float) -> int:
    """For lines that are this wide together. Many lines make up for few epochs."""
    return min(max(round(DEEP_COLUMNS / columns), DEEP_EPOCHS[0]), DEEP_EPOCHS[-1])


def take_from(checkpoint: Checkpoint, config: Config, overridden: Collection[str]) -> None:
    """A run that is under way goes on with what its own trials chose."""
    recorded = checkpoint.run_folder / "config.yml"
    editor = editor_for(config, overridden)
    if recorded.is_file():
        earlier = Editor(load_config(recorded), ())
        for key in KEYS:
            if earlier.get(key) is not None:
                editor.set(key, earlier.get(key))
