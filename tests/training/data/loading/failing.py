"""A reader that fails in a spawned worker, which inherits no patch from its test."""

import os
import time

from ppocr.training.data.loading.label_reader import LabelReader


def fail(stall):
    time.sleep(600 * stall)
    os._exit(3)


class FailingReader(LabelReader):
    def __init__(self, section, table, rows, stall):
        super().__init__(section, table)
        self._rows, self._stall = rows, stall

    def read(self, key, *rest):
        return fail(self._stall) if key in self._rows else super().read(key, *rest)
