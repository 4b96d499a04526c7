import os

import pytest
from hypothesis import settings

from ppocr.training.process import tuning
from tests.harness import Trainer

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
tuning.before_importing_paddle()

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def trainer(tmp_path):
    with Trainer(tmp_path) as runner:
        yield runner
