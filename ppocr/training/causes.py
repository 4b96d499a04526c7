"""Why something was skipped or altered.

Counters are keyed by these members, and a checkpoint stores their names, so the wording is free to change.
"""

from __future__ import annotations

import enum
import re


@enum.unique
class Cause(enum.Enum):
    """Each value is a plural phrase, to follow a count. Its first word that ends in s is what is counted."""

    # Samples that are left out.
    NO_LABEL = "lines with no label"
    UNDECODABLE = "lines in another encoding"
    MISSING_IMAGE = "missing images"
    UNREADABLE_IMAGE = "unreadable images"
    EMPTY_LABEL = "empty labels"
    DAMAGED_TEXT = "labels with U+FFFD, which stands for a lost character"
    NO_KNOWN_CHARACTER = "labels with no character in the dictionary"
    OVER_MAX_LENGTH = "labels longer than max_text_length allows"
    OVER_TIME_STEPS = "labels too long for the model's time steps"
    UNKNOWN_CLASS = "labels that are not in label_list"
    BAD_BOXES = "labels that are not a list of boxes"
    DETECTION_LABEL = "lines of a detection label file"
    DAMAGED_FILE = "label files that are malformed"
    OTHER_SIZE = "images of another shape than the one that was labelled"
    UNTYPED = "crops whose text was never typed"
    SEVERAL_LINES = "texts of several lines"
    REJECTED = "samples that a transform rejected"
    FAILED = "samples that could not be loaded"

    # Samples that are used after a change.
    MISSING_ALTERNATIVE = "lists of images with some missing"
    LOST_CHARACTERS = "labels that lost characters outside the dictionary"
    RECOMPOSED = "labels with accents or spaces respelt as in the dictionary"
    INVISIBLE_CHARACTERS = "labels with invisible characters removed"
    TRIMMED = "labels with spaces around them removed"
    INNER_TAB = "labels with a tab read as a space"
    EXTRA_COLUMN = "lines with an extra column, which is ignored"
    LOWERCASED = "labels put in lower case"
    DEGENERATE_POLYGON = "degenerate polygons ignored"
    MOVED_BOXES = "images whose boxes were turned or scaled to fit them"
    TEXTLESS_BOX = "boxes with no text, for the detector only"
    CURVED_BOX = "curved boxes, for the detector only"
    MULTILINE_BOX = "boxes with a line break, for the detector only"
    UNJOINED = "joined labels that were too long, trained unjoined"
    UNMIXED = "samples with no partner to mix with"
    RETRIED = "samples augmented again after a transform failed"

    # Samples that are used as they are, and are likely wrong.
    UNKNOWN_CHARACTERS = "labels with characters outside the dictionary, which count as errors"
    CROSSED_EDGES = "polygons whose edges cross"
    REPEATED_BOX = "repeats of a box"
    RELABELLED_BOX = "repeats of a box with a different text"
    UPRIGHT_CROP = "crops stored upright, taller than wide"
    TINY_CROP = "crops under 8 pixels high"
    SQUEEZED_CROP = "crops squeezed to under a third of their width"
    BLANK_IMAGE = "images of one flat colour"
    BOX_OUTSIDE = "images with a box mostly outside them"
    REPEATED = "repeats of an earlier image and its label"
    RELABELLED = "repeats of an earlier image with another label"
    LEAKED = "images that are in the training data too"

    # What a folder holds beside its samples.
    UNLABELLED = "images with no label, not used"
    LABELLED_TWICE = "labels of an image that another file has labelled, not used"
    UNREAD_FILE = "label files that were not read"
    UNREADABLE_FOLDER = "paths that cannot be read"

    # Mishaps in training.
    WORKER_REPLACED = "loader workers replaced"
    FAILED_BATCH = "batches that raised an error or had no usable sample"
    NON_FINITE_UPDATE = "updates with a non-finite loss or gradient"
    OVERFLOWED_UPDATE = "updates that overflowed while the loss scale adjusted (routine)"
    FAILED_EVALUATION = "evaluations that failed"
    UNSCORED = "samples that an evaluation could not score"
    FAILED_SAVE = "saves that failed"

    def __str__(self) -> str:
        return self.value


def counted(count: int, what: Cause | str) -> str:
    phrase = str(what)
    if count == 1:
        phrase = (
            re.sub(r"(?<=x)es\b|s\b", "", phrase, count=1)
            .replace("that are", "that is")
            .replace("that were", "that was")
        )
    return f"{count:,} {phrase}"
