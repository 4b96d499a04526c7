"""Chooses a recogniser's settings by short trials. Each trial's outcome decides which is worth its time next."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Callable, Sequence

ENOUGH_KEPT = 0.98
REPLAY_STEP = 4
GENTLER = 0.3  # of the learning rate
CLEAR_GAIN = 0.9  # a trial must leave less than this share of another's errors to count as better
ROOM_TO_GO_DEEPER = 0.1  # as a character error rate
FAR_FROM_SOLVED = 0.2
SOLVED = 0.025  # the whole run will leave next to no errors
DEEP_REPLAY = 3  # times as much, since the backbone has more to forget


@dataclass(frozen=True)
class Candidate:
    learning_rate: float
    replay_weight: float
    is_deep: bool = False  # the backbone's last blocks train too


@dataclass(frozen=True)
class Outcome:
    candidate: Candidate
    error_rate: float  # on the held-out lines
    kept: float | None  # of general text, if the starting model can read any

    @property
    def forgets(self) -> bool:
        return bool(self.candidate.replay_weight) and self.kept is not None and self.kept < ENOUGH_KEPT


def search(first: Candidate, starting_error_rate: float, attempt: Callable[[Candidate], Outcome | None]) -> Outcome:
    """`attempt` makes a trial, or gives None for a candidate that the user's own settings rule out."""

    def without_forgetting(outcome: Outcome) -> Outcome:
        if not outcome.forgets:
            return outcome
        candidate = outcome.candidate
        firmer = attempt(replace(candidate, replay_weight=REPLAY_STEP * candidate.replay_weight))
        return firmer if firmer and (firmer.kept or 0) > (outcome.kept or 0) else outcome

    def better_of(best: Outcome, candidate: Candidate) -> Outcome:
        outcome = attempt(candidate)
        if not outcome or outcome.error_rate >= CLEAR_GAIN * best.error_rate:
            return best
        return without_forgetting(outcome)

    outcome = attempt(first)
    assert outcome
    best = without_forgetting(outcome)
    if best.error_rate > max(CLEAR_GAIN * starting_error_rate, SOLVED):
        best = better_of(best, replace(best.candidate, learning_rate=GENTLER * first.learning_rate))
    if best.error_rate > ROOM_TO_GO_DEEPER:
        replay_weight = max(DEEP_REPLAY * first.replay_weight, best.candidate.replay_weight)
        best = better_of(best, replace(best.candidate, replay_weight=replay_weight, is_deep=True))
    return best


def table(starting_error_rate: float, outcomes: Sequence[Outcome], winner: Outcome) -> list[str]:
    row = "{:<20}  {:>13}  {:>13}  {:>12}  {:>17}  {}".format
    lines = [row("What trains", "Learning rate", "Replay weight", "Held-out CER", "General text kept", "")]
    lines.append(row("nothing", "", "", f"{starting_error_rate:.4f}", "", ""))
    for outcome in outcomes:
        candidate = outcome.candidate
        trains = "neck and last blocks" if candidate.is_deep else "neck"
        settings = f"{candidate.learning_rate:g}", f"{candidate.replay_weight:g}"
        kept = "" if outcome.kept is None else f"{outcome.kept:.1%}"
        lines.append(row(trains, *settings, f"{outcome.error_rate:.4f}", kept, "chosen" * (outcome is winner)))
    return [line.rstrip() for line in lines]
