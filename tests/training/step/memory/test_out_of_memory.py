"""Running out of memory is not an error."""

import sys

import pytest

from ppocr.training.runtime import device
from ppocr.training.step.memory.planner import Plan, Planner
from ppocr.training.step.options import MemoryOptions
from tests.harness import Trainer, largest_difference
from tests.training.shallow import ShallowTrainer, shallow_trainer

trainer = shallow_trainer()

# Lets the process grow by so many MB once it has trained a first small step's worth of start-up.
CAP = """
    import re, resource
    def cap(model, images):
        if ({when}) and resource.getrlimit(resource.RLIMIT_DATA)[0] == resource.RLIM_INFINITY:
            used = int(re.search(r"VmData:\\s+(\\d+)", Path("/proc/self/status").read_text())[1]) << 10
            resource.setrlimit(resource.RLIMIT_DATA, (used + ({megabytes} << 20), resource.RLIM_INFINITY))
    on_model(cap)
"""
UNTUNED = {"MALLOC_MMAP_THRESHOLD_": "131072"}
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_DATA")


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    with ShallowTrainer(tmp_path_factory.mktemp("reference")) as trainer:
        # Adam's usual epsilon magnifies rounding.
        recipe = trainer.recipe(train=16, edit=lambda config: config["Optimizer"].update(epsilon=1, clip_norm_global=5))
        return recipe, trainer.fork(recipe, "Global.grad_accum_steps=2").ok()


@pytest.fixture
def whole_trainer(tmp_path):
    """A few blocks leave too little to recompute."""
    with Trainer(tmp_path) as runner:
        yield runner


@linux_only
def test_under_a_real_limit_the_batch_is_recomputed_and_a_resume_remembers_it(whole_trainer):
    trainer = whole_trainer

    def wide(config):
        config["Train"]["dataset"]["transforms"][2]["RecResizeImg"]["image_shape"] = [3, 32, 400]

    recipe = trainer.recipe(train=32, val=1, batch=16, edit=wide)
    whole = trainer.call(recipe, "Global.max_steps=2", out="whole").ok()
    hook = CAP.format(when="paddle.is_grad_enabled()", megabytes=75)
    capped = trainer.run(recipe, "Global.max_steps=1", hook=hook, env=UNTUNED).ok()
    assert capped.output.count("Saving memory on batches of 16 x 3 x 32 x 400: recomputation at level") == 1
    assert "the batch kept whole" in capped.output and "Nothing was skipped" in capped.output
    resumed = trainer.call(recipe, "Global.max_steps=2", "Global.auto_resume=true").ok()
    assert "recomputation at level" in resumed.output
    assert largest_difference(resumed.weights(), whole.weights()) == 0


@linux_only
def test_a_huge_evaluation_image_is_scaled_down_and_counted(trainer):
    def huge(config):
        config["Eval"]["dataset"]["transforms"][2]["DetResizeForTest"] = {"image_shape": [960, 960]}
        config["PostProcess"]["max_candidates"] = 5

    hook = CAP.format(when="not model.training", megabytes=50)
    recipe = trainer.recipe("det", train=2, val=2, batch=2, edit=huge)
    result = trainer.run(recipe, "Global.eval_batch_step=1", "Global.trial_batch=false", hook=hook, env=UNTUNED).ok()
    assert result.records("eval")[-1]["scaled_down"] == 2 and "unscored" not in result.output


@pytest.mark.parametrize(
    "hook",
    [
        "at_pass(2, lambda: throw(MemoryError()))",
        """
        def late(call, batch):
            factor = paddle.ones([])
            factor.stop_gradient = False
            if call == 2:
                factor.register_hook(lambda grad: throw(MemoryError("ResourceExhaustedError")))
            return factor
        on_loss(late)
        """,
        """
        norm = paddle._C_ops.squared_l2_norm
        paddle._C_ops.squared_l2_norm = lambda tensor: throw(MemoryError()) if once("clipping") else norm(tensor)
        """,
    ],
    ids=["forward", "backward", "clipping"],
)
def test_a_retry_starts_from_a_clean_state(trainer, reference, hook):
    result = trainer.fork(reference[0], "Global.grad_accum_steps=2", hook=hook).ok()
    assert "Nothing was skipped" in result.output
    assert "Saving memory" in result.output
    assert largest_difference(result.weights(), reference[1].weights()) == 0


def test_paddles_own_optimizer_survives_running_out_of_memory_and_ends_at_the_same_weights(trainer, reference):
    hook = "for number in (1, 9): at_parameter_update(number, lambda: print('thrown') or throw(MemoryError()))"
    result = trainer.fork(reference[0], "Global.grad_accum_steps=2", "Global.fast_paths=false", hook=hook).ok()
    assert result.output.count("thrown") == 2 and "Nothing was skipped" in result.output
    assert largest_difference(result.weights(), reference[1].weights()) < 1e-4


def test_batchnorm_is_split_last_with_a_warning_and_evaluation_splits_too(trainer):
    hook = "on_model(lambda model, images: len(images) > 3 and throw(MemoryError()))"
    result = trainer.fork(trainer.recipe(), "Global.max_steps=2", hook=hook).ok()
    (line,) = [line for line in result.output.splitlines() if "Saving memory" in line]
    assert "WARNING" in line and "micro-batches of 3" in line
    assert "freeze_bn" in line and "Global.micro_batch_size=3" in line
    assert "now uses micro-batches of 2" in result.output and "unscored" not in result.output


def test_one_sample_that_does_not_fit_ends_the_run_with_sizes_and_remedies(trainer):
    result = trainer.fork(trainer.recipe(), hook="on_loss(lambda call, batch: throw(MemoryError()))")
    result.refused("one sample of 3 x 32 x 80", "smaller images", "Global.use_dynamic_loss_scaling=true", code=1)


@pytest.mark.parametrize(
    "text, is_memory",
    [
        ("ResourceExhaustedError: Out of memory error on GPU 0. Cannot allocate 1.2GB memory on GPU 0", True),
        ("(External) CUDA error(2), out of memory.", True),
        ("(External) CUBLAS error(3). [Hint: 'CUBLAS_STATUS_ALLOC_FAILED'.", True),
        ("(External) CUDNN error(2), CUDNN_STATUS_ALLOC_FAILED.", True),
        ("(External) CUDNN error(4004), CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED.", True),
        ("(External) CUDNN error(9), CUDNN_STATUS_NOT_SUPPORTED.", True),
        ("(External) CUDNN error(3000).", True),
        ("(External) CUDNN error(3), CUDNN_STATUS_BAD_PARAM.", False),
        ("(External) CUDA error(700), an illegal memory access was encountered.", False),
        ("(External) CUBLAS error(13).", False),
    ],
)
def test_paddles_gpu_errors_are_told_apart(text, is_memory):
    assert (device.is_out_of_memory(OSError(text)), device.is_lost(OSError(text))) == (is_memory, not is_memory)


@pytest.mark.parametrize("size", [1, 2, 7, 128, 1000])
@pytest.mark.parametrize("has_live_norms", [True, False])
def test_the_list_of_plans_ends_at_one_sample_and_keeps_batchnorm_whole_as_long_as_it_can(size, has_live_norms):
    planner, plans = Planner(MemoryOptions(), has_live_norms), []
    while planner.shrink((3,), size, True):
        plans.append(planner.plan_for((3,), size, True))
        assert len(plans) < 30
    assert plans[-1].size_for(size) == 1
    first_split = next((plan for plan in plans if plan.micro_batch_size), plans[-1])
    assert first_split.recompute == (plans[-1].recompute if has_live_norms or size == 1 else 0)
    assert planner.plan_for((4,), size, True) == Plan()


def test_a_model_that_cannot_be_traced_is_recomputed_by_its_structure(trainer):
    hook = """
        begun = []
        on_model(lambda model, images: len(images) == 8 and begun.append(1))
        def needs_the_batch(model):
            check = lambda layer, inputs: throw(ValueError("too few")) if len(inputs[0]) == 2 and begun else None
            model.backbone.sublayers()[0].register_forward_pre_hook(check)
            return model
        after_building("modeling.architectures", "build_model", needs_the_batch)
    """
    overrides = "Global.use_recompute=2", "Global.max_steps=1", "Global.trial_batch=false"
    result = trainer.fork(trainer.recipe(), *overrides, hook=hook).ok()
    assert "cannot be chosen by their sizes" in result.output and "recomputation at level 2" in result.output
    assert "Nothing was skipped" in result.output
