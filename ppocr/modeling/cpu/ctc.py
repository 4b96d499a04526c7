"""The CTC loss by the forward-backward algorithm, for the whole batch at once. Class 0 is the blank.

A label of length L has 2L + 1 *states*: its characters, with a blank before, between and after them.
"""

from __future__ import annotations

from typing import Sequence

import numpy as np
import paddle

from .bridge import Gradients, Result, empty, to_tensor, view
from .pointwise import exponentials


def _arrivals(scores: np.ndarray, states: np.ndarray, first: np.ndarray) -> np.ndarray:
    """Log-probability of reaching each state at each step from state `first`, before that step's own score.

    `scores` and the result are [step, sample, state].
    """
    steps, batch, count = scores.shape
    may_skip = np.full((batch, count), -np.inf)
    may_skip[:, 2:][states[:, 2:] != states[:, :-2]] = 0  # a blank between equal characters cannot be skipped
    arrivals = np.empty_like(scores)
    previous = np.full((batch, count + 2), -np.inf)
    previous[np.arange(batch), first + 2] = 0
    for step in range(steps):
        arrivals[step] = np.logaddexp(np.logaddexp(previous[:, 2:], previous[:, 1:-1]), previous[:, :-2] + may_skip)
        previous[:, 2:] = arrivals[step] + scores[step]
    return arrivals


def ctc(labels: np.ndarray, lengths: np.ndarray, logits: paddle.Tensor) -> Result:
    """One loss for each sample of [sample, step, class] logits. As in Paddle, a label that cannot fit gives 0."""
    batch, steps, _ = logits.shape
    longest = int(lengths.max())
    states = np.zeros((batch, 2 * longest + 1), np.int64)
    states[:, 1::2] = np.where(np.arange(longest) < lengths[:, None], labels[:, :longest], 0)
    picked = (np.arange(batch)[:, None], np.arange(steps)[:, None, None], states)

    logits_grad, numerators = empty(logits.shape)
    rows = (each.reshape(batch * steps, -1) for each in (view(logits), numerators))
    peaks, totals = (each.reshape(batch, steps, 1) for each in exponentials(*rows))
    scores = view(logits)[picked].astype(np.float64) - (peaks + np.log(totals, dtype=np.float64)).transpose(1, 0, 2)
    # Read backwards, a label starts after the padding.
    after = _arrivals(scores[::-1, :, ::-1], states[:, ::-1], 2 * (longest - lengths))[::-1, :, ::-1]
    through = _arrivals(scores, states, np.zeros_like(lengths)) + scores + after
    log_likelihood = np.logaddexp.reduce(through[0], axis=1)
    fits = log_likelihood != -np.inf
    log_likelihood[~fits] = 0

    def pullback(grad: paddle.Tensor, wanted: Sequence[bool]) -> Gradients:
        weights = view(grad) * fits
        np.multiply(numerators, weights[:, None, None] / totals, out=numerators)
        occupancy = np.exp(through - log_likelihood[:, None]) * weights[:, None]
        np.subtract.at(numerators, picked, occupancy.astype(numerators.dtype))
        return (logits_grad,)

    return to_tensor(-log_likelihood), pullback
