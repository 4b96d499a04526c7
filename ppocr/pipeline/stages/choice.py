"""Chooses the pipeline on the tuning photos."""

from __future__ import annotations

import itertools
from dataclasses import replace
from pathlib import Path
from typing import Any, Sequence

from ppocr.inference.predictors import DetectorSettings
from ppocr.inference.reader import LEAST_CONFIDENCE

from .. import detector_settings, pipeline_file, reading, rounds, scoring
from ..models import Model, identify
from ..pipeline_file import Pipeline
from ..reading import OpenModels
from ..scoring import Judged
from .direction import classifier_of
from .stage import START_SECONDS, Job, Stage, reading_seconds

FAR_LOWER = 2 / 3  # a CER that is this share of another. On hard text, F1 can stay at 0 while the CER falls
# With fewer tuning photos, the settings that were tuned on them gain over two standard errors by chance.
ENOUGH_PHOTOS = 8
ERRORS_IF_FEWER = 3
SCORE_THRESHES = (LEAST_CONFIDENCE, 0.5, 0.7, 0.8)


def run(job: Job) -> dict[str, Any]:
    """Returns what `chosen` makes the pipeline from."""
    with job.opening_models() as models:

        def judge(pipeline: Pipeline[Model]) -> Judged:
            return reading.judge(models.reader(pipeline), job.split.tune)

        candidates = [Pipeline(job.starting)]
        for pipeline in _combinations(job, models):
            variants = [replace(pipeline, score_thresh=each) for each in SCORE_THRESHES]
            candidates.append(variants[best_cut_off(list(map(judge, variants)))])
        last = rounds.finished(job.out)[-1:]
        candidates += [of_round(folder, job) for folder in last]
        best = candidates[choose(list(map(judge, candidates)))]
    if last and best is candidates[-1]:
        return {"round": int(last[0].name), "trained": []}
    return {
        "round": None,
        "trained": [task for task, model in best.models.items() if model is not job.starting.get(task)],
        "settings": best.settings._asdict(),
        "score_thresh": best.score_thresh,
    }


def chosen(job: Job) -> Pipeline[Model]:
    choice = job.result_of("choice")
    if choice["round"]:
        return of_round(_kept_round(job)[0], job)
    trained: Any = {task: classifier_of(job) if task == "cls" else job.fine_tuned(task) for task in choice["trained"]}
    return Pipeline({**job.starting, **trained}, DetectorSettings(**choice["settings"]), choice["score_thresh"])


def of_round(folder: Path, job: Job) -> Pipeline[Model]:
    """A round that had only crops takes this one's detector."""
    own = {task: identify(task, str(path)) for task, path in rounds.models_in(folder).items()}
    stored: Pipeline[Any] = pipeline_file.read(folder / pipeline_file.NAME)
    return replace(stored, models={**job.starting, **own})


def tuned_start(job: Job) -> Pipeline[Model]:
    return Pipeline(job.starting, DetectorSettings(**job.result_of("baseline")["settings"]))


def _combinations(job: Job, models: OpenModels) -> list[Pipeline[Model]]:
    """Each detector with each recogniser."""
    detectors = [Pipeline(job.starting), tuned_start(job)]
    detector = job.fine_tuned("det")
    if detector:
        settings = detector_settings.tune(models.predictor(detector), job.split.tune, job.split.train)
        detectors.append(Pipeline({"det": detector}, settings))
    classifier = classifier_of(job)
    direction = {"cls": classifier} if classifier else {}
    # A fine-tuned recogniser has seen upright lines only, so it is not tried without the classifier.
    readers = [{"rec": job.starting["rec"]}] * bool(classifier)
    readers += [{"rec": each, **direction} for each in (job.starting["rec"], job.fine_tuned("rec")) if each]
    return [
        replace(pipeline, models={**pipeline.models, **reader})
        for reader, pipeline in itertools.product(readers, detectors)
    ]


def best_cut_off(by_cut_off: Sequence[Judged]) -> int:
    """The best by F1 of those that do not raise the first one's CER. Dropping any misread text would raise F1."""
    scores = list(map(scoring.score, by_cut_off))
    return scores.index(max((each for each in scores if each["cer"] <= scores[0]["cer"]), key=lambda each: each["f1"]))


def choose(candidates: Sequence[Judged]) -> int:
    """The best by F1 and then by CER, or of equals the earliest. One always leads by chance, so the first stays unless
    that one's F1 is a standard error higher (more, on a few photos), or its CER is far lower.
    """
    scores = [(figures["f1"], -figures["cer"]) for figures in map(scoring.score, candidates)]
    best = scores.index(max(scores))
    gain, error = scoring.gain_in_f1(candidates[0], candidates[best])
    needed = error if len(candidates[0]) >= ENOUGH_PHOTOS else ERRORS_IF_FEWER * error
    return best if gain > needed or scores[best][1] > FAR_LOWER * scores[0][1] else 0


def _kept_round(job: Job) -> list[Path]:
    number = job.result_of("choice")["round"]
    return [job.out / rounds.FOLDER / str(number)] if number else []


def inputs(job: Job) -> Any:
    starting = {task: model.fingerprint for task, model in job.starting.items()}
    products = job.products_of("baseline", "direction", "det training", "rec training")
    return [job.labels_of("train", "tune"), starting, products]


STAGE = Stage(
    "choice",
    "Choosing the pipeline",
    run,
    inputs,
    editable=_kept_round,
    seconds=lambda job: 2 * START_SECONDS + reading_seconds(job.split.tune) * (2 if job.split.are_crops else 5),
)
