"""What the builders say about mistakes, and what distillation does with weights and frozen members."""

import copy
import logging

import numpy as np
import paddle
import pytest
from paddle import nn

from ppocr.losses import build_loss
from ppocr.modeling.architectures import apply_to_static, build_model
from ppocr.optimizer import build_optimizer
from ppocr.registry import UnknownComponent
from tests.modeling import cases, probes


def tiny(**changes):
    return {
        "model_type": "rec",
        "Backbone": {"name": "MobileNetV3", "scale": 0.35, "small_stride": [1, 2, 2, 2]},
        "Neck": {"name": "SequenceEncoder", "encoder_type": "fc", "hidden_size": 8},
        "Head": {"name": "CTCHead", "out_channels": 5},
        **changes,
    }


def pair(**teacher):
    return {"name": "DistillationModel", "Models": {"Teacher": tiny(**teacher), "Student": tiny()}}


@pytest.mark.parametrize(
    "changes, name",
    [
        ({"Backbone": {"name": "ViTSTR"}}, "ViTSTR"),
        ({"Transform": {"name": "TPS"}}, "TPS"),
        ({"Neck": {"name": "SequenceEncoder", "encoder_type": "cascadernn"}}, "cascadernn"),
        ({"Head": {"name": "SRNHead"}}, "SRNHead"),
        ({"model_type": "table"}, "table"),
    ],
)
def test_a_component_that_is_not_shipped_points_to_vendoring(changes, name):
    with pytest.raises(UnknownComponent, match=f"{name}.*tools/vendor.py"):
        build_model(tiny(**changes))


@pytest.mark.parametrize(
    "changes, message",
    [
        ({"Backbone": {"name": "SVTRv2", "depths": [2, 1, 1], "mixer": [["Global", "Conv"]] * 3}}, "List its Conv"),
        ({"Backbone": {"name": "SVTRv2", "depths": [4, 1, 1]}}, "Stage 1 of Backbone.mixer"),
        ({"Transform": {"name": "STN_ON"}}, "STN_ON needs a value for tps_inputsize"),
        ({"Head": {"name": "CTCHead"}}, "CTCHead needs a value for out_channels"),
        ({"Backbone": {"scale": 1}}, "backbone section needs a name"),
        ({"Backbone": {"name": "MobileNetV3", "model_name": "huge"}}, "model_name is 'huge'.*large, small"),
        ({"Backbone": {"name": "MobileNetV3", "small_stride": [1]}}, "small_stride.*list of 4"),
    ],
)
def test_a_bad_option_is_named(changes, message):
    with pytest.raises(ValueError, match=message):
        build_model(tiny(**changes))


def test_a_misspelt_option_is_reported(caplog):
    build_model(tiny(Head={"name": "CTCHead", "out_channels": 5, "fc_decy": 0.1}))
    assert "CTCHead has no setting fc_decy, so it is ignored. Did you mean fc_decay?" in caplog.text


def test_images_of_the_wrong_height_are_explained():
    with pytest.raises(ValueError, match="leaves 2 rows"):
        build_model(tiny())(paddle.ones([2, 3, 64, 32]))


def test_a_term_that_reads_a_missing_network_lists_those_there_are():
    term = {"DistillationCTCLoss": {"weight": 1, "model_name_list": ["Studnet"]}}
    with pytest.raises(ValueError, match="reads Studnet, but the model gives A, B"):
        build_loss({"name": "CombinedLoss", "loss_config_list": [term]})(*probes.loss_inputs("pair"))


def test_a_frozen_teacher_records_no_graph():
    outputs = build_model(pair(freeze_params=True))(paddle.to_tensor(probes.noise("images", (2, 3, 32, 32))))
    assert outputs["Teacher"].stop_gradient
    assert not outputs["Student"].stop_gradient


def test_the_trainer_loads_a_teachers_weights_and_refuses_those_that_are_missing_or_fit_nothing(trainer):
    def distilling(config):
        member = config["Architecture"]
        members = {"Teacher": {**member, "freeze_params": True}, "Student": copy.deepcopy(member)}
        config["Architecture"] = {"name": "DistillationModel", "model_type": "rec", "Models": members}
        term = {"DistillationCTCLoss": {"weight": 1, "model_name_list": ["Student"]}}
        config["Loss"] = {"name": "CombinedLoss", "loss_config_list": [term]}
        config["PostProcess"] = {"name": "DistillationCTCLabelDecode", "model_name": ["Student"]}
        config["Metric"] = {"name": "DistillationMetric", "base_metric_name": "RecMetric", "key": "Student"}

    def taught_by(weights):
        return trainer.call(recipe, f"Architecture.Models.Teacher.pretrained={weights}", "Global.max_steps=1")

    recipe = trainer.recipe(train=8, edit=distilling)
    other = trainer.scratch / "other.pdparams"
    taught_by(other).refused("Models.Teacher.pretrained", "other.pdparams")
    paddle.save(nn.Linear(1, 1).state_dict(), str(other))
    taught_by(other).refused("Models.Teacher.pretrained", "other.pdparams")
    teacher = trainer.call(trainer.recipe(train=8), "Global.max_steps=1", "Global.seed=7", out="teacher").ok()
    found = taught_by(teacher.folder / "latest").ok().weights()
    np.testing.assert_array_equal(found["Teacher.head.fc.weight"], teacher.weights()["head.fc.weight"])


@pytest.mark.parametrize("options", [{"name": "AdamW"}, {"name": "Momentum", "momentum": 0.0}])
def test_cosine_weight_decay_reaches_optimizers_that_keep_their_own(options):
    model = nn.Linear(1, 1, bias_attr=False)
    config = {**options, "lr": {"learning_rate": 1.0}, "regularizer": {"name": "CosineL2", "factor": 0.5}}
    optimizer, _, schedule = build_optimizer(config, 2, 1, model)
    model.weight.set_value(np.ones((1, 1), "float32"))
    schedule.step()
    (0 * model.weight).sum().backward()
    optimizer.step()
    assert model.weight.item() == pytest.approx(0.75)


def test_static_training_gives_the_same_loss():
    recipe, size = cases.model_case("v6_tiny_rec")
    recipe["Global"].update(to_static=True, d2s_train_image_shape=[3, *size], max_text_length=probes.LABEL_WIDTH)
    recipe["Architecture"]["Head"]["head_list"][1]["NRTRHead"].update(nrtr_dim=32, num_decoder_layers=1)
    model, loss, batch = probes.build(recipe), build_loss(recipe["Loss"]), probes.make_batch(recipe, *size)
    probes.switch_off_dropout(model)
    expected = loss(model(batch[0], data=batch[1:]), batch)["loss"].item()
    static = apply_to_static(model, recipe, logging.getLogger("ppocr"))
    found = loss(static(batch[0], data=batch[1:]), batch)["loss"]
    found.backward()
    assert found.item() == pytest.approx(expected, rel=1e-4)
    assert np.abs(model.head.ctc_head.fc2.weight.grad.numpy()).max() > 0
