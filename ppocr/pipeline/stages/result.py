"""Chooses the pipeline on the tuning photos, scores it on the validation photos, and keeps it as a round."""

from __future__ import annotations

import itertools
import json
import logging
from dataclasses import replace
from pathlib import Path
from typing import Any, Sequence

from ppocr.inference.predictors import DetectorSettings
from ppocr.training.runtime import files

from .. import analysis, detector_settings, pipeline_file, reading, report, rounds, scoring
from ..deployment import export_pipeline
from ..models import KINDS, Model, identify
from ..pipeline_file import Pipeline
from ..reading import OpenModels
from ..scoring import Judged
from .direction import classifier_of
from .stage import START_SECONDS, Job, Stage, reading_seconds

logger = logging.getLogger("ppocr")

ROUNDS_COMPARED = 3
FAR_LOWER = 2 / 3  # a CER that is this share of another. On hard text, F1 can stay at 0 while the CER falls
_TITLES = {"before": "Before", "tuning_alone": "The starting pair with tuned settings"}


def run(job: Job) -> dict[str, Any]:
    """Returns the content of result.json."""
    split = job.split
    start = Pipeline(job.starting)
    tuned = replace(start, settings=DetectorSettings(**job.result_of("baseline")["settings"]))
    earlier = {int(folder.name): _pipeline_in(folder, job) for folder in rounds.finished(job.out)[-ROUNDS_COMPARED:]}
    with job.opening_models() as models:
        candidates = [*_candidates(job, models, [start, tuned]), *list(earlier.values())[-1:]]
        on_tuning = [reading.judge(models.reader(each), split.tune) for each in candidates]
        best = choose(on_tuning)
        chosen = candidates[best]
        before, with_tuning, after, *of_rounds = (
            reading.judge(models.reader(each), split.val) for each in (start, tuned, chosen, *earlier.values())
        )
        result = {
            "before": scoring.score(before),
            "tuning_alone": scoring.score(with_tuning),
            "after": scoring.score(after),
            "f1_gain_interval": scoring.gain_interval(before, after),
            "source_of_gain": analysis.source_of_gain(before, after),
            "settings": chosen.settings._asdict(),
            "kept": [task for task in job.starting if _is_kept(job, task, chosen.models[task])],
            "has_classifier": "cls" in chosen.models,
            "round": rounds.next_number(job.out),
            "earlier_rounds": {str(number): scoring.score(each) for number, each in zip(earlier, of_rounds)},
            "kept_round": next((number for number, each in earlier.items() if each is chosen), None),
            "data": split.counts(),
        }
        with rounds.making(job.out) as folder:
            export_pipeline(chosen, folder)
            parts = models.reader(chosen), after, before, summary(result), on_tuning[best]
            report.write_report(folder / "report.html", scores_in(result), *parts)
            files.write_text(folder / "result.json", json.dumps(result, indent=2) + "\n")
    return result


def _pipeline_in(folder: Path, job: Job) -> Pipeline[Model]:
    """A round that had only crops takes this one's detector."""
    stored = pipeline_file.read(folder / pipeline_file.NAME)
    own = {task: identify(task, str(path)) for task, path in rounds.models_in(folder).items()}
    return Pipeline({**job.starting, **own}, stored.settings)


def _candidates(job: Job, models: OpenModels, starting: list[Pipeline[Model]]) -> list[Pipeline[Model]]:
    """Each detector with each recogniser. The plain starting pair is the first."""
    detectors = starting[: 1 if job.split.are_crops else None]
    detector = job.fine_tuned("det")
    if detector:
        settings = detector_settings.tune(models.predictor(detector), job.split.tune, job.split.train)
        detectors.append(Pipeline({"det": detector}, settings))
    classifier = classifier_of(job)
    direction = {"cls": classifier} if classifier else {}
    readers = [
        {"rec": recogniser, **direction} for recogniser in (job.starting["rec"], job.fine_tuned("rec")) if recogniser
    ]
    # A fine-tuned recogniser has seen upright lines only, so it is not tried without the classifier.
    readers += [{"rec": job.starting["rec"]}] * bool(classifier)
    combined = [
        replace(pipeline, models={**pipeline.models, **reader})
        for reader, pipeline in itertools.product(readers, detectors)
    ]
    return [starting[0], *(each for each in combined if each != starting[0])]


def choose(candidates: Sequence[Judged]) -> int:
    """The best by F1 and then by CER, or of equals the earliest. One always leads by chance, so the first stays unless
    that one's F1 is a standard error higher, or its CER is far lower.
    """
    scores = [(figures["f1"], -figures["cer"]) for figures in map(scoring.score, candidates)]
    best = scores.index(max(scores))
    gain, error = scoring.gain_in_f1(candidates[0], candidates[best])
    return best if gain > error or scores[best][1] > FAR_LOWER * scores[0][1] else 0


def _is_kept(job: Job, task: str, chosen: Model) -> bool:
    return chosen is job.starting[task] and not (task == "det" and job.split.are_crops)


def scores_in(result: dict[str, Any]) -> dict[str, Any]:
    """By title."""
    earlier = {f"Round {number}": figures for number, figures in result["earlier_rounds"].items()}
    return {**{title: result[key] for key, title in _TITLES.items()}, **earlier, "After": result["after"]}


def summary(result: dict[str, Any]) -> list[str]:
    low, high = result["f1_gain_interval"]
    verdict = "is more than noise" if low > 0 or high < 0 else "may be noise"
    data = result["data"]
    sentences = [
        f"F1 went from {result['before']['f1']:.3f} to {result['after']['f1']:.3f}. The change {verdict} "
        f"(95% interval: {low:+.2f} to {high:+.2f}, from {data['val_photos']:,} validation images).",
        result["source_of_gain"],
        f"{data['val_texts_also_in_training']:,} of the {data['val_texts']:,} validation texts also occur in training.",
        *(f"The starting {KINDS[task]} was not improved on, and was kept." for task in result["kept"]),
    ]
    if result["kept_round"]:
        sentences.append(f"The models of round {result['kept_round']} are better on the tuning photos, and were kept.")
    if result["has_classifier"]:
        sentences.append("Some texts are upside down, so a direction classifier was added.")
    return sentences


def _inputs(job: Job) -> Any:
    starting = {task: model.fingerprint for task, model in job.starting.items()}
    products = job.products_of("baseline", "direction", "det training", "rec training")
    return [job.labels_of(*job.split.parts), starting, products]


def _readings(job: Job) -> list[Any]:
    return job.split.tune * (2 if job.split.are_crops else 6) + job.split.val * 3


STAGE = Stage(
    "result",
    "Choosing, scoring and exporting the pipeline",
    run,
    _inputs,
    outputs=lambda job: rounds.finished(job.out)[-1:],
    seconds=lambda job: 4 * START_SECONDS + reading_seconds(_readings(job)),
)
