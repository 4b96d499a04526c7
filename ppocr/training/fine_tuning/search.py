"""Chooses a recogniser's settings by short trials. Each trial's outcome decides which is worth its time next."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Callable, Optional, Sequence

ENOUGH_KEPT = 0.98
DEEP_ENOUGH_KEPT = 0.99  # the whole run moves the backbone much further than its trial does
REPLAY_STEP = 3
GENTLER = 0.4  # of the learning rate
CLEAR_GAIN = 0.9  # a trial must leave less than this share of another's errors to count as better
DEEP_GAIN = 0.95  # the whole run gives the backbone ten times the trial's updates
EPOCHS = 3  # of a trial; one that goes on from another adds as many
MOST_EPOCHS = 12
DEEP_EPOCHS = 2
# As character error rates.
CANNOT_READ = 0.5
ROOM_TO_GO_DEEPER = 0.05
SOLVED = 0.025  # the whole run will leave next to no errors


@dataclass(frozen=True)
class Candidate:
    learning_rate: float
    replay_weight: float
    neck_epochs: int = EPOCHS
    deep_epochs: int = 0  # after those, in which the backbone's last blocks train too

    @property
    def epochs(self) -> int:
        return self.neck_epochs + self.deep_epochs


@dataclass(frozen=True)
class Outcome:
    candidate: Candidate
    error_rate: float  # on the held-out lines
    kept: float | None  # of general text, if the starting model can read any

    @property
    def forgets(self) -> bool:
        enough = DEEP_ENOUGH_KEPT if self.candidate.deep_epochs else ENOUGH_KEPT
        return bool(self.candidate.replay_weight) and self.kept is not None and self.kept < enough


# Makes a trial, from the starting weights or from an earlier trial's. None if the user's own settings rule it out.
Attempt = Callable[[Candidate, Optional[Outcome]], Optional[Outcome]]


def search(default: Candidate, starting_error_rate: float, attempt: Attempt) -> Outcome:
    def gains(outcome: Outcome, over: Outcome) -> bool:
        return outcome.error_rate < CLEAR_GAIN * over.error_rate

    def gentler(candidate: Candidate) -> Candidate:
        return replace(candidate, learning_rate=round(GENTLER * candidate.learning_rate, 10))

    def firmer(candidate: Candidate) -> Candidate:
        return replace(candidate, replay_weight=REPLAY_STEP * candidate.replay_weight)

    best = attempt(default if starting_error_rate > CANNOT_READ else gentler(default), None)
    assert best
    if best.forgets:
        other = attempt(firmer(best.candidate), None)
        best = other if other and (other.kept or 0) > (best.kept or 0) else best
    if best.error_rate > max(starting_error_rate, SOLVED):
        other = attempt(gentler(best.candidate), None)
        best = other if other and gains(other, best) else best
    lowest = best
    while best.error_rate > SOLVED and best.candidate.epochs < MOST_EPOCHS:
        longer = attempt(replace(best.candidate, neck_epochs=best.candidate.epochs + EPOCHS), best) or best
        lowest = min(best, longer, key=lambda outcome: outcome.error_rate)
        if not gains(longer, best):
            break
        best = longer
    # Where the neck cannot halve the errors, they lie in the labels or the images, and the backbone gains little.
    if ROOM_TO_GO_DEEPER < lowest.error_rate < starting_error_rate / 2:
        deep = attempt(replace(lowest.candidate, deep_epochs=DEEP_EPOCHS), lowest)
        if deep and deep.forgets:
            deep = attempt(firmer(deep.candidate), lowest) or deep
        best = deep if deep and deep.error_rate < DEEP_GAIN * lowest.error_rate else best
    return best


def table(starting_error_rate: float, outcomes: Sequence[Outcome], winner: Outcome) -> list[str]:
    row = "{:<20}  {:>6}  {:>13}  {:>13}  {:>12}  {:>17}  {}".format
    lines = [row("What trains", "Epochs", "Learning rate", "Replay weight", "Held-out CER", "General text kept", "")]
    lines.append(row("nothing", "", "", "", f"{starting_error_rate:.4f}", "", ""))
    for outcome in outcomes:
        candidate = outcome.candidate
        trains = "neck and last blocks" if candidate.deep_epochs else "neck"
        settings = candidate.epochs, f"{candidate.learning_rate:g}", f"{candidate.replay_weight:g}"
        kept = "" if outcome.kept is None else f"{outcome.kept:.1%}"
        lines.append(row(trains, *settings, f"{outcome.error_rate:.4f}", kept, "chosen" * (outcome is winner)))
    return [line.rstrip() for line in lines]
