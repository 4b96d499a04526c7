"""Faults for a hook to inject into the training process. They act on Paddle and the model, not on the trainer."""

import os
import signal
import time
from pathlib import Path

import paddle

from ppocr.training.compat import host


def once(name):
    """True the first time in a test, across restarts."""
    marker = Path(f"{name}.happened")
    is_first = not marker.exists()
    marker.touch()
    return is_first


def on_loss(action):
    """Calls `action(number of the training pass, batch)`; what it returns multiplies the loss."""
    build = host.build_loss

    def build_loss(config):
        loss, calls = build(config), []

        def faulty(preds, batch):
            calls.extend([1] * paddle.is_grad_enabled())
            factor = action(len(calls) if paddle.is_grad_enabled() else 0, batch)
            terms = loss(preds, batch)
            return terms if factor is None else {**terms, "loss": terms["loss"] * factor}

        return faulty

    host.build_loss = build_loss


def at_pass(number, action):
    on_loss(lambda call, batch: action() if call == number else None)


def on_model(action):
    """Calls `action(model, images)` before each forward pass."""
    build = host.build_model

    def before(model, inputs):
        action(model, inputs[0])

    def build_model(config):
        model = build(config)
        model.register_forward_pre_hook(before)
        return model

    host.build_model = build_model


def throw(error):
    raise error


def kill_self(name):
    os.kill(os.getpid(), getattr(signal, name))


def pause(until="go"):
    """Holds the run where it is, so that a test can act at a known step."""
    print("paused", os.getpid(), flush=True)
    deadline = time.monotonic() + 300
    while not Path(until).exists() and time.monotonic() < deadline:
        time.sleep(0.02)
