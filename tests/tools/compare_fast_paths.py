"""Run in a vendored checkout: prints how far its own models move with the fast paths, and what took a shortcut."""

import copy
import itertools
import json
import sys
import zlib  # noqa: F401  # before Paddle 2.6, which exports its own

import numpy as np
import paddle

from ppocr.training.compat import fast_paths, host, norms
from ppocr.training.runtime.options import RuntimeOptions
from ppocr.training.runtime.tensors import tensors_in

RSEFPN = {"name": "RSEFPN", "out_channels": 64, "shortcut": True}
MODELS = {
    "MobileNetV3": ({"name": "MobileNetV3", "scale": 0.35, "model_name": "small"}, RSEFPN),
    "PPLCNetV3": ({"name": "PPLCNetV3", "scale": 0.5, "det": True}, RSEFPN),
    "PPLCNetV4": ({"name": "PPLCNetV4", "det": True, "model_size": "tiny"}, {"name": "RepLKFPN", "out_channels": 64}),
    "MobileNetV1Enhance": ({"name": "MobileNetV1Enhance", "scale": 0.25}, None),
}


def build(name):
    backbone, neck = MODELS[name]
    parts = {"Backbone": backbone, "Neck": neck, "Head": {"name": "DBHead"}}
    if not neck:
        parts.update(
            Neck={"name": "SequenceEncoder", "encoder_type": "reshape"}, Head={"name": "CTCHead", "out_channels": 9}
        )
    model = host.build_model({"Architecture": {"model_type": "det" if neck else "rec", **parts}})
    for key, tensor in model.state_dict().items():  # as built, branches are off and statistics are trivial
        if tensor.ndim == 1:
            low, high = (-0.1, 0.1) if key.endswith(("bias", "_mean")) else (0.4, 0.8)
            tensor.set_value(paddle.uniform(tensor.shape, min=low, max=high) + 0.5 * key.endswith("_variance"))
    for norm in norms.norms_in(model):
        norms.freeze(norm)
    return model


def results(model, images):
    model.clear_gradients()
    with fast_paths.faster_functions(), fast_paths.kernel_cache().in_use():
        output = tensors_in(model(images))[0]
        output.square().sum().backward()
    return [output.numpy(), np.concatenate([p.grad.numpy().ravel() for p in model.parameters() if p.grad is not None])]


def exported_operators(model):
    """As PaddleX has a checkout export the model in training."""
    model = copy.deepcopy(model)
    model.eval()
    for layer in model.sublayers():
        if hasattr(layer, "rep") and not getattr(layer, "is_repped", False):
            layer.rep()
    spec = paddle.static.InputSpec([None, 3, None, None])
    program = paddle.jit.to_static(model, input_spec=[spec], full_graph=True).forward.concrete_program.main_program
    return [op.type if hasattr(program, "desc") else op.name() for op in program.global_block().ops]


def shortcuts_in(layer):
    return sorted({type(each).__name__ for each in layer.sublayers() if "hosted" in type(each).forward.__module__})


def compare_db_losses():
    """On a batch with text, one without, and one that is all ignored."""
    errors = []
    for settings, text, counted in itertools.product(({}, {"balance_loss": False}), (0.2, 0), (0.9, 0)):
        config = {"Loss": {"name": "DBLoss", **settings}}
        plain, fast = host.build_loss(config), host.build_loss(config)
        fast_paths.accelerate(None, fast, RuntimeOptions())
        maps, (*labels, for_text, for_mask) = paddle.rand([2, 3, 24, 24]), paddle.rand([5, 2, 24, 24])
        batch = [*labels, (for_text < text).astype("float32"), (for_mask < counted).astype("float32")]
        maps.stop_gradient = False
        values = [loss({"maps": maps}, batch)["loss"].sum() for loss in (plain, fast)]
        gradients = [paddle.grad(value, maps)[0] for value in values]
        errors += [float((one - other).abs().max() / one.abs().max()) for one, other in (values, gradients)]
    print("compared", json.dumps({"name": "DBLoss", "errors": errors, "shortcuts": shortcuts_in(fast)}))


if __name__ == "__main__":
    paddle.seed(0)
    compare_db_losses()
    for name in sys.argv[1:]:
        paddle.seed(0)
        model, images = build(name), paddle.randn([1, 3, 32, 64] if MODELS[name][1] is None else [1, 3, 128, 128])
        fast_paths.switch(RuntimeOptions(fast_paths=False))
        expected = results(model, images)
        operators = exported_operators(model) if name == "PPLCNetV3" else None
        fast_paths.switch(RuntimeOptions())
        fast_paths.accelerate(model, None, RuntimeOptions())
        errors = [
            np.abs(one - other).max() / np.abs(other).max() for one, other in zip(results(model, images), expected)
        ]
        assert operators is None or exported_operators(model) == operators
        found = {"name": name, "errors": list(map(float, errors)), "shortcuts": shortcuts_in(model)}
        print("compared", json.dumps(found))
