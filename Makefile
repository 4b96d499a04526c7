PYTHON ?= python3
BIN := $(if $(filter Windows_NT,$(OS)),Scripts,bin)

.PHONY: demo test test-paddle2 test-paddle2-short test-deploy test-windows lint

demo: .venv/installed
	.venv/$(BIN)/python tools/train.py -c configs/sample/rec.yml

test: .venv/installed
	.venv/$(BIN)/python -m pytest -n 2

test-paddle2: .venv-paddle2/installed
	.venv-paddle2/$(BIN)/python -m pytest -n 2

test-paddle2-short: .venv-paddle2/installed
	.venv-paddle2/$(BIN)/python -m pytest -n 2 --dist loadfile @tests/paddle2.txt

test-deploy: .venv-deploy/installed
	.venv-deploy/$(BIN)/python -m pytest -n 2 --dist loadfile tests/commands/test_deploy.py tests/tools/test_paddlex.py

# Under Wine: the demo in code page 1252, and the tests in 936.
test-windows: .venv-windows/installed
	.venv-windows/python tools/train.py -c configs/sample/rec.yml -o Global.save_model_dir=output/sample_rec_windows
	WINE_LOCALE=zh_CN.UTF-8 .venv-windows/python -m pytest -n 2 --dist loadfile @tests/windows/tests.txt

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
	.venv-deploy/$(BIN)/python -m pip install -q --no-compile -e ".[infer,onnx]" "paddlepaddle<3.4" setuptools pytest pytest-xdist hypothesis
	touch $@

.venv-windows/installed: setup.py tests/windows/install.sh
	PYTHON=$(PYTHON) tests/windows/install.sh .venv-windows
	touch $@
