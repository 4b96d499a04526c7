"""What a stage is, and the job that it works on."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Mapping, Sequence

from ppocr.training.state import BEST, LATEST

from ..models import Model, identify
from ..photos import Photo
from ..reading import OpenModels
from ..split import Split
from ..steps import Steps, digest

# On one core, for the plan. The display corrects them by the pace so far.
LINE_SECONDS = 0.04
MEGAPIXEL_SECONDS = 0.6
START_SECONDS = 8
# A detector's own evaluation uses untuned settings and asks only for half an overlap, so it cannot tell the best one.
CHECKPOINTS = {"det": LATEST, "rec": BEST}


@dataclass(frozen=True)
class Job:
    out: Path
    split: Split
    starting: Mapping[str, Model]  # by task
    device: Mapping[str, Any]  # the switches of `Global`
    steps: Steps

    @property
    def data(self) -> Path:
        return self.out / "data"

    def result_of(self, stage: str) -> Any:
        return self.steps.done[stage]["result"]

    def products_of(self, *stages: str) -> list[Any]:
        """For the inputs of a later stage. None stands for one that did not apply."""
        records = map(self.steps.done.get, stages)
        return [record and [record["outputs"], record["result"]] for record in records]

    def labels_of(self, *parts: str, with_texts: bool = True) -> str:
        """A digest of these parts' pixels and labels, wherever they are stored and in whatever order."""

        def content(photo: Photo) -> str:
            return digest(
                [photo.digest, [[box.points, box.is_ignored, with_texts and box.text] for box in photo.boxes]]
            )

        return digest([sorted(map(content, self.split.parts[part])) for part in parts])

    def fine_tuned(self, task: str) -> Model | None:
        is_trained = f"{task} training" in self.steps.done
        return identify(task, str(self.out / task / CHECKPOINTS[task])) if is_trained else None

    def opening_models(self) -> OpenModels:
        return OpenModels(self.data / "answers", self.split.are_crops)


@dataclass(frozen=True)
class Stage:
    """It is run again unless its inputs and outputs are as they were when it last finished."""

    name: str
    title: str  # for the plan. Empty for one that takes no time to speak of
    run: Callable[[Job], Any]  # returns plain values
    inputs: Callable[[Job], Any]  # all that it depends on, as plain values
    outputs: Callable[[Job], Sequence[Path]] = lambda job: ()
    editable: Callable[[Job], Sequence[Path]] = lambda job: ()  # outputs that only have to exist
    applies: Callable[[Job], bool] = lambda job: True  # the plan asks before any stage has run
    seconds: Callable[[Job], float] = lambda job: START_SECONDS
    photos: Callable[[Job], int] = lambda job: 0  # how many it passes through `progress.counting`
    hidden: Sequence[str] = ()  # levels of its log that are left to a train.log
    is_light: bool = False  # it builds no model, so it needs no process of its own


def text_count(photos: Sequence[Photo]) -> int:
    return sum(len(photo.texts) for photo in photos)


def reading_seconds(photos: Sequence[Photo]) -> float:
    megapixels = sum(min(photo.size[0] * photo.size[1] / 1e6, 4) for photo in photos if not photo.is_crop)
    return LINE_SECONDS * text_count(photos) + MEGAPIXEL_SECONDS * megapixels
