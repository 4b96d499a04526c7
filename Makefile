PYTHON ?= python3
BIN := $(if $(filter Windows_NT,$(OS)),Scripts,bin)
UPSTREAM_VENV ?= .venv-upstream
# Python compiles the modules that it imports, once, which is a small part of what is installed.
INSTALL := -m pip install -q --no-compile
unexport PYTHONDONTWRITEBYTECODE
# A file's tests go to one worker, so that they share its fixtures. With 0, they run in pytest's own process.
WORKERS ?= 2
PYTEST := -m pytest -n $(WORKERS) --dist loadfile

.PHONY: demo test test-paddle2 test-paddle2-short test-deploy test-windows test-upstream test-published lint

demo: .venv/installed
	.venv/$(BIN)/python tools/train.py -c configs/sample/rec.yml

test: .venv/installed
	.venv/$(BIN)/python $(PYTEST)

test-paddle2: .venv-paddle2/installed
	.venv-paddle2/$(BIN)/python $(PYTEST)

test-paddle2-short: .venv-paddle2/installed
	PPOCR_TEST_MODELS= .venv-paddle2/$(BIN)/python $(PYTEST) @tests/paddle2.txt

test-deploy: .venv-deploy/installed
	.venv-deploy/$(BIN)/python $(PYTEST) @tests/deploy.txt

# Under Wine: an epoch of the demo in code page 1252, and the tests in 936.
test-windows: .venv-windows/installed
	.venv-windows/python tools/train.py -c configs/sample/rec.yml -o Global.save_model_dir=output/sample_rec_windows \
		Global.epoch_num=1
	WINE_LOCALE=zh_CN.UTF-8 .venv-windows/python $(PYTEST) @tests/windows/tests.txt

# make test-upstream UPSTREAM=~/PaddleOCR. This package is not installed, as it is not for a vendored trainer.
test-upstream:
	$(if $(UPSTREAM),,$(error Name a PaddleOCR checkout: make $@ UPSTREAM=FOLDER))
	test -d $(UPSTREAM_VENV) || $(PYTHON) -m venv $(UPSTREAM_VENV)
	$(UPSTREAM_VENV)/$(BIN)/python $(INSTALL) -r $(UPSTREAM)/requirements.txt "paddlepaddle<3.4" "paddleocr>=3.7,<4" \
		"opencv-python<5" "opencv-python-headless<5" "setuptools<80" visualdl wandb pytest pytest-xdist hypothesis
	PPOCR_UPSTREAM=$$(realpath $(UPSTREAM)) $(UPSTREAM_VENV)/$(BIN)/python $(PYTEST) -rs @tests/upstream.txt \
		-k "upstream or not (stand-in or standalone)"

# make test-published MODELS=FOLDER, which holds the published models that the test names, and wire-markers/.
test-published: .venv/installed
	$(if $(MODELS),,$(error Name a folder of published models: make $@ MODELS=FOLDER))
	PPOCR_PUBLISHED_MODELS=$$(realpath $(MODELS)) .venv/$(BIN)/python $(PYTEST) tests/training/pretrained

lint: .venv/installed
	.venv/$(BIN)/python -m ruff check .
	.venv/$(BIN)/python -m ruff format --check .
	.venv/$(BIN)/python -m mypy

.venv/installed: setup.py
	$(PYTHON) -m venv .venv
	.venv/$(BIN)/python $(INSTALL) -e ".[cpu,wandb,dev]"
	touch $@

.venv-paddle2/installed: setup.py
	$(PYTHON) -m venv .venv-paddle2
	.venv-paddle2/$(BIN)/python $(INSTALL) -e ".[cpu,wandb,test]" "paddlepaddle==2.6.2" "numpy<2"
	touch $@

# paddleocr brings its own builds of OpenCV and NumPy.
.venv-deploy/installed: setup.py
	$(PYTHON) -m venv .venv-deploy
	.venv-deploy/$(BIN)/python $(INSTALL) -e ".[infer,test]" "paddlepaddle<3.4"
	touch $@

.venv-windows/installed: setup.py tests/windows/install.sh
	PYTHON=$(PYTHON) tests/windows/install.sh .venv-windows
	touch $@
