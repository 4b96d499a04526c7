"""`-p`: Paddle's profiler over a range of updates."""

from __future__ import annotations

import re
from typing import Any

from ..errors import Refusal

# Upstream takes these and does nothing with them.
_WITHOUT_EFFECT = ("state", "sorted_key", "tracer_option", "profile_path")


class Profiler:
    def __init__(self, text: str) -> None:
        settings = {"batch_range": "[10,20]", "exit_on_finished": "true", "timer_only": "true"}
        for item in filter(None, text.replace(" ", "").split(";")):
            key, equals, value = item.partition("=")
            if not equals or key not in (*settings, *_WITHOUT_EFFECT):
                raise Refusal(f"-p {item}: expected KEY=VALUE items between semicolons, from: {', '.join(settings)}.")
            settings[key] = value
        bounds = re.fullmatch(r"\[?(\d+),(\d+)\]?", settings["batch_range"])
        if not bounds or int(bounds[1]) >= int(bounds[2]):
            raise Refusal(f"-p batch_range must be [first, end] with first below end, not {settings['batch_range']}.")
        self._range = (int(bounds[1]), int(bounds[2]))
        self._ends_run, self._timer_only = (
            settings[key].lower() in ("yes", "true", "t", "1") for key in ("exit_on_finished", "timer_only")
        )
        self._profiler: Any = None
        self._updates = 0

    @property
    def has_ended_run(self) -> bool:
        return self._ends_run and self._updates >= self._range[1]

    def start(self) -> None:
        from paddle import profiler

        on_trace_ready = profiler.export_chrome_tracing("./profiler_log")
        self._profiler = profiler.Profiler(
            scheduler=self._range, on_trace_ready=on_trace_ready, timer_only=self._timer_only
        )
        self._profiler.start()

    def end_update(self) -> None:
        self._updates += 1
        if self._updates <= self._range[1]:
            self._profiler.step()
        if self._updates == self._range[1]:
            self._profiler.stop()
            self._profiler.summary(op_detail=True, thread_sep=False, time_unit="ms")
