PYTHON_VERSION := $(shell cat .python-version)
BIN := .venv/bin
# An environment made by another Python version lacks this file, and is replaced.
VENV_PYTHON := $(BIN)/python$(PYTHON_VERSION)

.PHONY: demo test lint models hpv-model benchmarks

demo: .venv/base
	$(BIN)/cervirisk study example --out demo

test: .venv/test .venv/dcurves
	$(BIN)/pytest -n auto --dist loadfile

lint: .venv/test .venv/lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Rebuilds the bundled biopsy models. Needs the public cohort: `cervirisk fetch`, or CERVIRISK_UCI.
models: .venv/base
	for stage in questionnaire examined; do \
		$(BIN)/cervirisk study uci --stage $$stage --out demo/$$stage && \
		cp demo/$$stage/model.onnx src/cervirisk/model/bundled/$$stage.onnx || exit 1; \
	done

# Rebuilds the bundled HPV model: make hpv-model NHANES=path/to/nhanes_hpv.csv
hpv-model: .venv/base
	$(BIN)/cervirisk study $(NHANES) --target hpv --weight exam_weight --stratum stratum --psu psu \
		--drop cycle --drop partners_last_year --drop hpv_vaccine \
		--direction partners=up --direction first_intercourse=down --direction smokes=up \
		--direction condylomatosis=up --direction genital_herpes=up --direction hiv=up --out demo/hpv
	cp demo/hpv/model.onnx src/cervirisk/model/bundled/hpv.onnx

benchmarks: .venv/test .venv/bench .venv/autogluon
	$(BIN)/python benchmarks/run.py

$(VENV_PYTHON):
	@python=$$(scripts/find-python $(PYTHON)) && set -x && "$$python" -m venv --clear .venv

.venv/base: pyproject.toml $(VENV_PYTHON)
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/test .venv/lint .venv/bench: pyproject.toml $(VENV_PYTHON)
	$(BIN)/python -m pip install --quiet --editable ".[$(@F)]"
	touch $@

# The metadata of dcurves and AutoGluon excludes this Python version, so they cannot be part of an extra.
.venv/dcurves: .venv/test
	$(BIN)/python -m pip install --quiet --ignore-requires-python --no-deps dcurves==1.1.7
	touch $@

.venv/autogluon: .venv/bench
	$(BIN)/python -m pip install --quiet --ignore-requires-python "autogluon.tabular[lightgbm,catboost,xgboost]==1.6.3"
	touch $@
