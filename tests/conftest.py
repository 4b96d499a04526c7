import functools
import gc
import os
import sys
import traceback

import pytest
from hypothesis import Phase, settings

from ppocr.training.compat import patches
from ppocr.training.runtime import process_settings
from tests.harness import Trainer, made_once

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", ORT_DISABLE_TELEMETRY="1")
patches.before_importing_paddle()
# Paddle records the whole stack for each operator that it traces, and pytest's stack is deep.
traceback.extract_stack = functools.partial(traceback.extract_stack, limit=1)

# No shrinking: with a model in the loop it takes minutes.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, phases=[Phase.explicit, Phase.generate]
)
settings.load_profile("seeded")
# Hypothesis also draws constants from whichever modules are loaded, so examples would depend on the order of tests.
providers = sys.modules.get("hypothesis.internal.conjecture.providers")
if hasattr(providers, "_local_constants"):
    providers._get_local_constants = lambda: providers._local_constants


def pytest_configure(config):
    # xdist would start with the files that have the most tests, and end with one core on a few long ones.
    config.option.loadscopereorder = False


def pytest_collection_finish():
    gc.freeze()  # as the commands do after their imports, or each collection would go through all of Paddle


@pytest.fixture(autouse=True)
def _allocator_of_the_commands():
    process_settings.keep_freed_memory()


@pytest.fixture
def trainer(tmp_path):
    with Trainer(tmp_path) as runner:
        yield runner


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A model that reads most of the sample strings."""

    def train(folder):
        with Trainer(folder) as trainer:
            recipe = trainer.recipe(train=448, val=40, batch=16)
            result = trainer.fork(recipe, "Global.epoch_num=5", "Global.print_batch_step=50").ok()
        assert result.records("eval")[0]["acc"] > 0.5 and "learnt nothing" not in result.output
        return result

    return made_once(tmp_path_factory, "trained", train)


@pytest.fixture
def tool(tmp_path, monkeypatch, capfd):
    from tests.commands.support import Tool

    monkeypatch.chdir(tmp_path)
    return Tool(monkeypatch, capfd)
