"""Seeded measurements of models, losses and optimizers, which run on this project's `ppocr` or on PaddleOCR's.

`ppocr` is imported late, so that record_reference.py can choose which.
"""

import copy
import hashlib
import re
import zlib
from pathlib import Path

import numpy as np
import paddle
import yaml
from paddle import nn

CONFIGS = Path(__file__).parents[2] / "configs"
CLASSES = 30
LABEL_WIDTH = 8
LENGTHS = (4, 2, 3)
PIECE = 1 << 15  # values that stay in the cache
# Paddle 2 and 3 cut TruncatedNormal off at different points.
TRUNCATED_NORMAL = re.compile(r"mixer\.(qkv|proj)|block.*\.mlp\.|pos_embed")


def read_recipe(name, root=CONFIGS):
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    return yaml.load((root / name).read_text(encoding="utf-8"), loader)


def members(recipe):
    return list(recipe["Architecture"].get("Models", {"": recipe["Architecture"]}).values())


def with_classes(recipe, classes=CLASSES):
    """The recipe as the trainer completes it, without weights to download."""
    recipe = copy.deepcopy(recipe)
    for member in members(recipe):
        member.pop("pretrained", None)
        if member["Head"]["name"] == "MultiHead":
            counts = {"CTCLabelDecode": classes, "SARLabelDecode": classes + 2, "NRTRLabelDecode": classes + 3}
            member["Head"]["out_channels_list"] = counts
        elif member["model_type"] == "rec":
            member["Head"]["out_channels"] = classes
    for term in recipe["Loss"].get("loss_config_list", []):
        for name in term:
            if name.endswith("SARLoss"):
                term[name] = {**(term[name] or {}), "ignore_index": classes + 1}
    return recipe


def generator(name):
    return np.random.default_rng(zlib.crc32(name.encode()))


def noise(name, shape):
    """Uniform with variance 1, the same for the same name."""
    values = generator(name).random(tuple(shape), dtype="float32")
    values -= np.float32(0.5)
    values *= np.float32(12**0.5)
    return values


def seed_weights(model):
    for name, tensor in model.state_dict().items():
        if name.endswith(".pe"):
            continue
        values = noise(name, tensor.shape)
        if tensor.ndim > 1:
            values *= np.float32((tensor.shape[0] if tensor.ndim == 2 else np.prod(tensor.shape[1:])) ** -0.5)
        elif name.endswith(("_variance", "weight", "scale")):
            values = 0.1 * values + 1
        else:
            values *= 0.1
        tensor.set_value(values)


def cast_weights(model, dtype):
    """Layer.to fails on an LSTM."""
    for tensor in model.state_dict().values():
        cast = tensor.detach().astype(dtype)
        tensor.get_tensor()._share_data_with(cast.get_tensor())


def switch_off_dropout(model):
    for layer in model.sublayers():
        if isinstance(layer, nn.Dropout):
            layer.p = 0.0
        elif isinstance(layer, nn.LSTM):
            layer.dropout = 0.0
        elif type(layer).__name__ == "DropPath":
            layer.drop_prob, layer.keep = 0.0, 1.0


def padded_labels(start, end, padding):
    labels = np.full((len(LENGTHS), LABEL_WIDTH), padding, "int64")
    for row, length in zip(labels, LENGTHS):
        text = [*start, *(4 + (7 * length + 5 * np.arange(length)) % (CLASSES - 4)), *end]
        row[: len(text)] = text
    return labels


def detection_targets(shape):
    text, border, valid = (noise(name, shape) > cut for name, cut in (("text", 0.8), ("border", 0), ("valid", -1.5)))
    return [0.5 + 0.1 * noise("threshold", shape), *(mask.astype("float32") for mask in (border, text, valid))]


def make_batch(recipe, height, width, dtype="float32"):
    first = members(recipe)[0]
    samples = len(LENGTHS)
    if first["model_type"] == "det":
        targets = detection_targets((samples, height, width))
    elif first["model_type"] == "cls":
        targets = [np.array([1, 0, 1], "int64")]
    else:
        targets = [padded_labels([], [], 0), np.array(LENGTHS, "int64")]
        if first["Head"]["name"] == "MultiHead":
            sar = "SARHead" in first["Head"]["head_list"][1]
            guide = padded_labels([CLASSES], [CLASSES], CLASSES + 1) if sar else padded_labels([2], [3], 0)
            targets = [targets[0], guide, targets[1], np.array([1.0, 0.4, 0.7])]
    # Samples differ in contrast, or pooled features would be nearly equal and BatchNorm would amplify rounding.
    images = noise("images", (samples, 3, height, width)) * np.float32([0.4, 1.0, 1.6]).reshape(-1, 1, 1, 1)
    return [paddle.to_tensor(a.astype(dtype) if a.dtype == "float32" else a) for a in (images, *targets)]


def leaves(value, path):
    if isinstance(value, paddle.Tensor):
        return {path: value.numpy()}
    children = value.items() if isinstance(value, dict) else enumerate(value)
    return {key: leaf for name, child in children for key, leaf in leaves(child, f"{path}/{name}").items()}


def joined_by_part(prefix, arrays):
    """One vector for each of backbone, neck and head, of each network."""
    parts = {}
    for name in sorted(arrays):
        steps = name.split(".")
        part = steps[0] if steps[0].islower() else ".".join(steps[:2])
        parts.setdefault(f"{prefix}/{part}", []).append(arrays[name].ravel())
    return {part: np.concatenate(vectors) for part, vectors in parts.items()}


def build(recipe):
    from ppocr.modeling.architectures import build_model

    return build_model(copy.deepcopy(recipe["Architecture"]))


def batch_norms(model):
    return {name: layer for name, layer in model.named_sublayers() if hasattr(layer, "_variance")}


def run(model, recipe, batch):
    """Outputs in both modes, loss terms, gradients and BatchNorm's statistics after one training pass."""
    from ppocr.losses import build_loss

    # Evaluation then uses this batch's statistics. With arbitrary ones, its output would hardly depend on the image.
    for norm in batch_norms(model).values():
        norm._momentum = 0.0
    model.train()
    outputs = model(batch[0], data=batch[1:])
    arrays = leaves(outputs, "train")
    paddle.seed(0)  # CenterLoss draws its centres
    terms = build_loss(copy.deepcopy(recipe["Loss"]))(outputs, batch)
    arrays.update({key: value.ravel() for key, value in leaves(terms, "loss").items()})
    terms["loss"].backward()
    gradients = {name: p.grad.numpy() for name, p in model.named_parameters() if p.grad is not None}
    statistics = {name: p.numpy() for name, p in model.named_parameters() if name.endswith(("_mean", "_variance"))}
    model.eval()
    with paddle.no_grad():
        arrays.update(leaves(model(batch[0]), "eval"))
    return {**arrays, **joined_by_part("gradient", gradients), **joined_by_part("statistics", statistics)}


def fingerprint(name, array):
    """The norm and three random projections. Each projection moves by about the norm of any change to the array."""
    flat = array.ravel().astype("float64", copy=False)
    signs = generator(name).integers(0, 8, flat.size, dtype="uint8")
    pieces = [slice(start, start + PIECE) for start in range(0, flat.size, PIECE)]
    sums = sum(np.bincount(signs[piece], flat[piece], minlength=8) for piece in pieces)
    projections = [sums @ np.where(np.arange(8) >> bit & 1, 1.0, -1.0) for bit in range(3)]
    return [float(f"{number:.8g}") for number in (np.linalg.norm(flat), *projections)]


def digest(lines):
    return hashlib.sha256("\n".join(sorted(lines)).encode()).hexdigest()[:16]


def checkpoint_layout(model):
    return digest(f"{name} {list(tensor.shape)}" for name, tensor in model.state_dict().items())


def learning_rules(model):
    """Each trained parameter's learning-rate multiplier and own weight decay."""
    trained = [(name, p) for name, p in model.named_parameters() if p.grad is not None]
    return digest(
        f"{name} {p.optimize_attr['learning_rate']:g} {p.regularizer and p.regularizer._coeff}" for name, p in trained
    )


def optimizer_names(model):
    return digest(f"{name} {p.name}" for name, p in model.named_parameters() if p.grad is not None)


def initial_values(model):
    """Which tensors start at which constant, and the mean log of the spread of the large random ones."""
    arrays = {name: p.detach().flatten()[:20000].numpy() for name, p in model.named_parameters()}
    constants = digest(f"{name} {a[0]:g}" for name, a in arrays.items() if a.size > 1 and a.min() == a.max())
    drawn = [a for name, a in arrays.items() if a.size > 2000 and not TRUNCATED_NORMAL.search(name)]
    spreads = [np.log(a.std()) for a in drawn if a.min() < a.max()]
    return constants, round(float(np.mean(spreads)), 4)


def measure_model(recipe, height, width, dtype="float64"):
    """Facts that must be equal, the initial spread, and arrays that must be close.

    In float32, one ReLU input rounded to the other side of zero moves so small a batch's gradient by up to 1%.
    """
    paddle.seed(0)
    with paddle.utils.unique_name.guard():  # numbers the layers from 0, as in a fresh process
        model = build(recipe)
    constants, spread = initial_values(model)
    momenta = digest(f"{name} {norm._momentum}" for name, norm in batch_norms(model).items())
    seed_weights(model)
    cast_weights(model, dtype)
    switch_off_dropout(model)
    arrays = run(model, recipe, make_batch(recipe, height, width, dtype))
    facts = {
        "checkpoint_layout": checkpoint_layout(model),
        "initial_constants": constants,
        "batch_norm_momenta": momenta,
        "learning_rules": learning_rules(model),
        "optimizer_names": optimizer_names(model),
        "shapes": digest(f"{name} {array.shape}" for name, array in arrays.items()),
    }
    return model, facts, spread, arrays


def measure_optimizer(config, epochs=4, step_each_epoch=3):
    """The learning rate before each update, and the weights after the last."""
    from ppocr.optimizer import build_optimizer

    model = nn.Sequential(("fc", nn.Linear(4, 3)), ("norm", nn.LayerNorm(3)))
    seed_weights(model)
    optimizer, schedule, decay_schedule = build_optimizer(copy.deepcopy(config), epochs, step_each_epoch, model)
    rates = []
    for step in range(epochs * step_each_epoch):
        rates.append(optimizer.get_lr())
        (model(paddle.to_tensor(noise(f"x{step}", (5, 4)))) - 1).square().mean().backward()
        optimizer.step()
        optimizer.clear_grad()
        for stepped in (schedule, decay_schedule):
            if hasattr(stepped, "step"):
                stepped.step()
    weights = np.concatenate([p.numpy().ravel() for p in model.parameters()])
    return {"rates": [float(f"{r:.8g}") for r in rates], "weights": [float(f"{w:.7g}") for w in weights]}


def loss_inputs(family):
    """Random predictions and a batch for the losses of `family`."""

    def predicted(name, *shape):
        values = noise(name, (len(LENGTHS), *shape))
        return paddle.to_tensor(0.5 + 0.28 * values if family == "det" else values, stop_gradient=False)

    if family == "det":
        return {"maps": predicted("maps", 3, 8, 8)}, make_batch({"Architecture": {"model_type": "det"}}, 8, 8)
    head = {"name": "MultiHead", "head_list": [{}, {"NRTRHead": None}]}
    batch = make_batch({"Architecture": {"model_type": "rec", "Head": head}}, 1, 1)

    def heads(name):
        return {"ctc": predicted(f"{name} ctc", 10, CLASSES), "gtc": predicted(f"{name} gtc", 5, CLASSES + 4)}

    return heads("") if family == "multi" else {name: {"head_out": heads(name)} for name in ("A", "B")}, batch


def tensors_in(value):
    return [value] if isinstance(value, paddle.Tensor) else [t for child in value.values() for t in tensors_in(child)]


def measure_loss(family, config):
    from ppocr.losses import build_loss

    outputs, batch = loss_inputs(family)
    terms = build_loss(copy.deepcopy(config))(outputs, batch)
    terms["loss"].backward()
    gradient = np.concatenate([t.grad.numpy().ravel() for t in tensors_in(outputs) if t.grad is not None])
    return {**{key: value.ravel() for key, value in leaves(terms, "loss").items()}, "gradient": gradient}
