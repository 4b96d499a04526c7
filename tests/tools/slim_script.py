"""Calls `program` as upstream's quantisation and pruning scripts do, with parts that it builds itself."""

import os
import sys

sys.path.insert(0, os.getcwd())

from ppocr.data import build_dataloader
from ppocr.losses import build_loss
from ppocr.metrics import build_metric
from ppocr.modeling.architectures import build_model
from ppocr.optimizer import build_optimizer
from ppocr.postprocess import build_post_process
from tools import program

config, device, logger, writer = program.preprocess(is_train=True)
train, valid = (build_dataloader(config, mode, device, logger) for mode in ("Train", "Eval"))
decode = build_post_process(config["PostProcess"], config["Global"])
config["Architecture"]["Head"]["out_channels"] = len(decode.character)
model, metric = build_model(config["Architecture"]), build_metric(config["Metric"])
optimizer, schedule, *_ = build_optimizer(config["Optimizer"], config["Global"]["epoch_num"], len(train), model)
step_count = [len(train)] if os.environ.get("PASS_STEP_COUNT") else []

parts = (model, build_loss(config["Loss"]), optimizer, schedule, decode, metric)
program.train(config, train, valid, device, *parts, {}, logger, *step_count, writer)
model.register_forward_pre_hook(lambda layer, inputs: print("program.eval took", len(inputs[0])))
print("evaluated", sorted(program.eval(model, valid, decode, metric, False)), "at", schedule.last_epoch)
