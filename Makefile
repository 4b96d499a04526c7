PYTHON ?= python3
BIN := $(if $(filter Windows_NT,$(OS)),Scripts,bin)

.PHONY: demo test test-paddle2 test-deploy lint

demo: .venv/installed
	.venv/$(BIN)/python tools/train.py -c configs/sample/rec.yml

test: .venv/installed
	.venv/$(BIN)/python -m pytest -n 2

test-paddle2: .venv-paddle2/installed
	.venv-paddle2/$(BIN)/python -m pytest -n 2

test-deploy: .venv-deploy/installed
	.venv-deploy/$(BIN)/python -m pytest tests/commands/test_deploy.py

lint: .venv/installed
	.venv/$(BIN)/python -m ruff check .
	.venv/$(BIN)/python -m ruff format --check .
	.venv/$(BIN)/python -m mypy

.venv/installed: setup.py
	$(PYTHON) -m venv .venv
	.venv/$(BIN)/python -m pip install -q -e ".[cpu,wandb,dev]"
	touch $@

.venv-paddle2/installed: setup.py
	$(PYTHON) -m venv .venv-paddle2
	.venv-paddle2/$(BIN)/python -m pip install -q -e ".[cpu,wandb,dev]" "paddlepaddle==2.6.2" "numpy<2"
	touch $@

# paddleocr brings its own builds of OpenCV and NumPy.
.venv-deploy/installed: setup.py
	$(PYTHON) -m venv .venv-deploy
	.venv-deploy/$(BIN)/python -m pip install -q --no-compile -e ".[infer,onnx]" "paddlepaddle<3.4" setuptools pytest hypothesis
	touch $@
