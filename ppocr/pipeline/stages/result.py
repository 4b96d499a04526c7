"""Scores the chosen pipeline on the validation photos, exports it, and keeps it as a round."""

from __future__ import annotations

import json
from typing import Any

from ppocr.inference.reader import LEAST_CONFIDENCE
from ppocr.training.runtime import files

from .. import analysis, reading, report, rounds, scoring
from ..deployment import export_pipeline
from ..models import KINDS, Model
from ..pipeline_file import Pipeline
from ..scoring import Judged
from . import choice, halves
from .stage import START_SECONDS, Job, Stage, reading_seconds

ROUNDS_COMPARED = 3
_TITLES = {"before": "Before", "tuning_alone": "The starting pair with tuned settings"}


def run(job: Job) -> dict[str, Any]:
    """Returns the content of result.json."""
    split = job.split
    chosen = choice.chosen(job)
    earlier = {folder.name: choice.of_round(folder, job) for folder in rounds.finished(job.out)[-ROUNDS_COMPARED:]}
    with job.opening_models() as models:

        def judge(pipeline: Pipeline[Model]) -> Judged:
            return reading.judge(models.reader(pipeline), split.val)

        before = judge(Pipeline(job.starting))
        after = judge(chosen)
        folds_before, folds_after = halves.cross_validate(job, models, chosen)
        result = {
            **_comparison(before, after),
            "tuning_alone": scoring.score(judge(choice.tuned_start(job))),
            "cross_validation": _comparison([*before, *folds_before], [*after, *folds_after]) if folds_after else None,
            "more_labels": halves.gains_from_labels(job, models, chosen),
            "source_of_gain": analysis.source_of_gain(before, after),
            "settings": chosen.settings._asdict(),
            "score_thresh": chosen.score_thresh,
            "kept": [task for task in job.starting if _is_kept(job, task, chosen.models[task])],
            "has_classifier": "cls" in chosen.models,
            "round": rounds.next_number(job.out),
            "earlier_rounds": {number: scoring.score(judge(each)) for number, each in earlier.items()},
            "kept_round": job.result_of("choice")["round"],
            "data": split.counts(),
        }
        reader = models.reader(chosen)
        on_tuning = reading.judge(reader, split.tune)
        with rounds.making(job.out) as folder:
            export_pipeline(chosen, folder)
            page = folder / "report.html"
            report.write_report(page, scores_in(result), reader, after, before, summary(result), on_tuning)
            files.write_text(folder / "result.json", json.dumps(result, indent=2) + "\n")
    return result


def _comparison(before: Judged, after: Judged) -> dict[str, Any]:
    interval = scoring.gain_interval(before, after)
    return {"before": scoring.score(before), "after": scoring.score(after), "f1_gain_interval": interval}


def _is_kept(job: Job, task: str, chosen: Model) -> bool:
    return chosen is job.starting[task] and not (task == "det" and job.split.are_crops)


def scores_in(result: dict[str, Any]) -> dict[str, Any]:
    """By title."""
    earlier = {f"Round {number}": figures for number, figures in result["earlier_rounds"].items()}
    return {**{title: result[key] for key, title in _TITLES.items()}, **earlier, "After": result["after"]}


def _change(comparison: dict[str, Any], images: str) -> str:
    low, high = comparison["f1_gain_interval"]
    verdict = "is more than noise" if low > 0 or high < 0 else "may be noise"
    return (
        f"F1 went from {comparison['before']['f1']:.3f} to {comparison['after']['f1']:.3f}. The change {verdict} "
        f"(95% interval: {low:+.2f} to {high:+.2f}, from {images})."
    )


def _need_of_labels(task: str, figures: dict[str, Any]) -> str:
    verdict = "More labels would likely help it" if figures["would_help"] else "That shows no need of more labels"
    return (
        f"With the {KINDS[task]} trained on half of the photos, F1 on held-out ones is {figures['f1_on_half']:.3f} in "
        f"place of {figures['f1']:.3f}. {verdict}."
    )


def summary(result: dict[str, Any]) -> list[str]:
    data = result["data"]
    sentences = [_change(result, f"{data['val_photos']:,} validation images")]
    if result["cross_validation"]:
        images = f"{data['val_photos'] + data['train_photos']} images, each read by models that had not trained on it"
        sentences.append(f"In cross-validation, {_change(result['cross_validation'], images)}")
    sentences += [
        result["source_of_gain"],
        f"{data['val_texts_also_in_training']:,} of the {data['val_texts']:,} validation texts also occur in training.",
        *(f"The starting {KINDS[task]} was not improved on, and was kept." for task in result["kept"]),
        *(_need_of_labels(*item) for item in result["more_labels"].items()),
    ]
    if not result["more_labels"] and result["after"] == result["before"]:
        sentences.append(
            f"No gain stood out from the noise of {data['tune_photos']:,} tuning images. With more labels, the models "
            "learn more and a smaller gain shows."
        )
    if result["score_thresh"] > LEAST_CONFIDENCE:
        sentences.append(f"Readings with a confidence below {result['score_thresh']} are dropped.")
    if result["kept_round"]:
        sentences.append(f"The models of round {result['kept_round']} are better on the tuning photos, and were kept.")
    if result["has_classifier"]:
        sentences.append("Some texts are upside down, so a direction classifier was added.")
    return sentences


def _inputs(job: Job) -> Any:
    products = job.products_of("choice", *(stage.name for stage in halves.STAGES))
    return [job.labels_of("val"), choice.inputs(job), products]


def _seconds(job: Job) -> float:
    return 5 * START_SECONDS + reading_seconds(job.split.val * 3 + job.split.train * 2 * halves.are_few(job))


STAGE = Stage(
    "result",
    "Scoring and exporting the pipeline",
    run,
    _inputs,
    outputs=lambda job: rounds.finished(job.out)[-1:],
    seconds=_seconds,
)
