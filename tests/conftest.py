import os
import sys

import pytest
from hypothesis import Phase, settings

from ppocr.training.compat import patches
from tests.harness import Trainer

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", ORT_DISABLE_TELEMETRY="1")
patches.before_importing_paddle()

# No shrinking: with a model in the loop it takes minutes.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, phases=[Phase.explicit, Phase.generate]
)
settings.load_profile("seeded")
# Hypothesis also draws constants from whichever modules are loaded, so examples would depend on the order of tests.
providers = sys.modules.get("hypothesis.internal.conjecture.providers")
if hasattr(providers, "_local_constants"):
    providers._get_local_constants = lambda: providers._local_constants


@pytest.fixture
def trainer(tmp_path):
    with Trainer(tmp_path) as runner:
        yield runner
