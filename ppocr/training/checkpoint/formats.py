"""The versions of the trainer's own state, and the way from each to the next."""

from __future__ import annotations

from typing import Any

# The state sits under this key of the .states file, where upstream passes over it.
STATE_KEY = "trainer"
FORMAT_VERSION = 2

# Format 1 keyed its counts by their wording.
_FORMAT_1_CAUSES = {
    "unreadable images": "UNREADABLE_IMAGE",
    "labels too long for the model's time steps": "OVER_TIME_STEPS",
    "samples that a transform rejected": "REJECTED",
    "samples that could not be loaded": "FAILED",
    "joined labels that were too long, trained unjoined": "UNJOINED",
    "samples with no partner to mix with": "UNMIXED",
    "samples augmented again after a transform failed": "RETRIED",
    "loader workers replaced": "WORKER_REPLACED",
    "batches that raised an error or had no usable sample": "FAILED_BATCH",
    "updates with a non-finite loss or gradient": "NON_FINITE_UPDATE",
    "updates that overflowed while the loss scale adjusted (routine)": "OVERFLOWED_UPDATE",
    "evaluations that failed": "FAILED_EVALUATION",
    "saves that failed": "FAILED_SAVE",
}


def upgraded(state: dict[str, Any]) -> dict[str, Any]:
    """`state` in the present format."""
    for version in range(state["format"], FORMAT_VERSION):
        state = {**_UPGRADES[version](dict(state)), "format": version + 1}
    return state


def _from_format_1(state: dict[str, Any]) -> dict[str, Any]:
    progress = dict(state["progress"])
    memory = state.pop("memory")
    progress["is_step_unfinished"] = progress.pop("has_chores")
    progress["skipped"] = {_FORMAT_1_CAUSES[phrase]: count for phrase, count in progress["skipped"].items()}
    pixels = (memory["evaluation"] or {}).get("pixels")
    return {**state, "progress": progress, "memory_plans": memory["plans"], "evaluation_pixels": pixels}


_UPGRADES = {1: _from_format_1}
