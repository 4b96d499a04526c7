"""The parts of the job that need Paddle. Each runs in a process of its own, and returns plain values."""

from __future__ import annotations

import json
import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import paddle

from ppocr.inference.export import folder as export
from ppocr.training.config.reader import dump_config
from ppocr.training.runtime import files
from ppocr.training.state import BEST
from ppocr.training.trained import Trained

from . import configs, crops, datasets, deployment, direction, report, scoring, tuning
from .models import Model, identify
from .out_folder import writing_to
from .photos import Photo
from .reading import Classifier, Detector, Pair, Recogniser, on_device
from .scoring import Reading
from .settings import Settings, scale_for
from .split import Split

logger = logging.getLogger("ppocr")

DEFAULT_MODELS = {"det": "PP-OCRv6_small_det", "rec": "PP-OCRv6_small_rec"}


def identify_models(given: dict[str, str | None], overrides: dict[str, list[str]], are_crops: bool) -> dict[str, Model]:
    """Crops need no detector, so none is downloaded for them."""
    paddle.set_device("cpu")
    tasks = [task for task in given if given[task] or task == "rec" or (task == "det" and not are_crops)]
    return {task: identify(task, given[task] or DEFAULT_MODELS[task], overrides.get(task, [])) for task in tasks}


def _pair(loaded: dict[str, Trained], are_crops: bool) -> Pair:
    classifier = Classifier(loaded["cls"]) if "cls" in loaded else None
    return Pair(None if are_crops else Detector(loaded["det"]), Recogniser(loaded["rec"]), classifier)


def _load(models: dict[str, Model]) -> dict[str, Trained]:
    return {task: model.load() for task, model in models.items()}


def score_pair(models: dict[str, Model], photos: list[Photo], settings: Settings, page: Path) -> dict[str, Any]:
    def work() -> dict[str, Any]:
        pair = _pair(_load(models), photos[0].is_crop)
        readings = pair.read(photos, settings)
        result = {**scoring.score(photos, readings), "settings": settings._asdict()}
        with writing_to(page.parent):
            report.write_report(page, result, photos, readings, pair)
        return result

    return on_device(configs.device_section(models["rec"]), work)


@dataclass(frozen=True)
class Job:
    out: Path
    split: Split
    starting: dict[str, Model]
    seed: int

    @property
    def data(self) -> Path:
        return self.out / "data"

    @property
    def trained_tasks(self) -> list[str]:
        return ["rec"] if self.split.are_crops else ["det", "rec"]

    @property
    def sized(self) -> Settings:
        """The pipeline's defaults, at the size that suits the training photos."""
        return (
            Settings() if self.split.are_crops else Settings().at_scale(scale_for(self.split.train), self.split.train)
        )

    def fine_tuned(self, task: str) -> Model:
        return Model(task, str(self.out / task / BEST), str(self.out / task / "config.yml"))

    @property
    def classifier(self) -> dict[str, Model]:
        """Empty unless the photos have needed one."""
        folder = self.out / "cls"
        is_made = all((folder / name).is_file() for name in ("config.yml", "inference/inference.yml"))
        return {"cls": Model("cls", str(folder / "inference"), str(folder / "config.yml"))} if is_made else {}

    def on_device(self, work: Any) -> Any:
        with writing_to(self.out):
            return on_device(configs.device_section(self.starting["rec"]), work)


def score_the_start(job: Job) -> dict[str, Any]:
    """As `paddleocr` runs the starting pair, and with its settings tuned."""

    def work() -> dict[str, Any]:
        split = job.split
        pair = _pair(_load(job.starting), split.are_crops)
        before = pair.read(split.val, Settings())
        logger.info("The starting pair: %s", scoring.describe(scoring.score(split.val, before)))
        settings = tuning.tune(pair, split.tune, Settings(), scale_for(split.train))
        tuned = scoring.score(split.val, pair.read(split.val, settings))
        return {"readings": before, "tuned_settings": settings._asdict(), "tuned_score": tuned}

    return job.on_device(work)


def write_config(job: Job, task: str) -> None:
    with writing_to(job.out):
        configs.write_config(job.out / f"{task}.yml", job.starting[task], job.data, job.out / task, job.sized)


def fit_classifier(job: Job) -> None:
    def work() -> None:
        folder = job.out / "cls"
        (folder / "config.yml").unlink(missing_ok=True)  # one that was made for other photos
        fitted = direction.fit_classifier(job.starting["rec"].load(), job.split.train, job.split.tune)
        if fitted:
            export.export(fitted.config, fitted.model, folder / "inference", is_named=False)
            files.write_text(folder / "config.yml", dump_config(fitted.config))

    job.on_device(work)


def cut_crops(job: Job) -> None:
    """The detector has not trained on the tuning photos, so its boxes there are as loose as they will be in use."""

    def work() -> None:
        detector = Detector(job.fine_tuned("det").load())
        settings = tuning.fit_to_labels(detector, job.split.tune, job.sized)
        offsets, outlines = [], []
        for photo in job.split.tune:
            found = next(detector.boxes(photo.pixels(), [settings]))
            chosen = {label: box.points for label, box in enumerate(photo.boxes) if not box.is_ignored}
            for label, box in scoring.match(photo, found).pairs:
                offset = crops.looseness(chosen[label], found[box])
                if offset is not None:
                    offsets.append(offset)
                    chosen[label] = found[box]
            outlines.append([[points] for points in chosen.values()])
        loose = datasets.loose_outlines(job.split.train, offsets, job.seed)
        is_upside_down = Classifier(job.classifier["cls"].load()).is_upside_down if job.classifier else None
        datasets.write_crops(job.data, "tune", job.split.tune, outlines, is_upside_down)
        datasets.write_crops(job.data, "train", job.split.train, loose, is_upside_down)

    job.on_device(work)


def finish(job: Job, start: dict[str, Any]) -> dict[str, Any]:
    """Chooses the pair and its settings on the tuning photos, scores it, and writes what the user takes away."""

    def work() -> dict[str, Any]:
        split, starting = job.split, _load({**job.starting, **job.classifier})
        fine_tuned = {**starting, **_load({task: job.fine_tuned(task) for task in job.trained_tasks})}
        pair, kept, settings = _choose(job, starting, fine_tuned, start)
        logger.info("The detector's settings: %s", settings)
        chosen = {task: (starting if task in kept else fine_tuned)[task] for task in job.starting}
        before = [[Reading(*each) for each in photo] for photo in start["readings"]]
        after = pair.read(split.val, settings)
        result = {
            "before": scoring.score(split.val, before),
            "tuning_alone": start["tuned_score"],
            "after": scoring.score(split.val, after),
            "f1_gain_interval": scoring.gain_interval(split.val, before, after),
            "settings": settings._asdict(),
            "kept": kept,
            "has_classifier": pair.classifier is not None,
            "data": split.counts(),
        }
        modules = {"det": {"model_name": DEFAULT_MODELS["det"], "model_dir": None}}
        if pair.classifier:
            chosen["cls"] = starting["cls"]
        for task, trained in chosen.items():
            modules[task] = deployment.export_module(trained, job.out / task / "inference", settings)
        deployment.write_pipeline(job.out / "pipeline.yaml", modules, settings)
        logger.info("Looking for wrong labels, and writing the report.")
        others = split.tune + split.train
        report.write_report(job.out / "report.html", result, split.val, after, pair, before, others)
        files.write_text(job.out / "result.json", json.dumps(result, indent=2) + "\n")
        return result

    return job.on_device(work)


def _choose(
    job: Job, starting: dict[str, Trained], fine_tuned: dict[str, Trained], start: dict[str, Any]
) -> tuple[Pair, list[str], Settings]:
    """The best pair, the halves in it that are starting models, and its settings.

    A starting model wins a tie. So does the classifier, since a few tuning photos may hold no upside-down text.
    """
    photos, are_crops, old_settings = job.split.tune, job.split.are_crops, Settings(**start["tuned_settings"])
    old, new = _pair(starting, are_crops), _pair(fine_tuned, are_crops)
    old = replace(old, classifier=new.classifier)  # so that they share its answers
    new_settings = tuning.tune(new, photos, job.sized, scale_for(job.split.train))
    choices = [(old, job.trained_tasks, old_settings)]
    if not are_crops:
        choices.append((replace(new, detector=old.detector), ["det"], old_settings))
        choices.append((replace(old, detector=new.detector), ["rec"], new_settings))
    choices.append((new, [], new_settings))

    def f1_of(pair: Pair, settings: Settings) -> float:
        return scoring.f1_of(scoring.counts_of(photos, pair.read(photos, settings)))

    scores = [f1_of(pair, settings) for pair, _, settings in choices]
    pair, kept, settings = choices[scores.index(max(scores))]
    plain = replace(pair, classifier=None)
    if pair.classifier and f1_of(plain, settings) > max(scores):
        return plain, kept, settings
    return pair, kept, settings
