# A thin wrapper around the CMake presets. Each recipe runs in the project's environment.
SHELL := bash
.SHELLFLAGS := -eo pipefail -c
PRESET ?= release
RANKS ?= $(shell nproc)
EXPERIMENT ?= experiments/mnist_table.toml
DEVICE ?= cuda
GPU_PYTHON ?= $(HOME)/pytorch/bin/python
THIS_MACHINE := export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,sm
ACTIVATE := . scripts/activate
TOOLS = $$(scripts/environment environment-test.yml)/bin

.PHONY: build install package wheel run test unit lint format bench bench-scale check-gpu clean configure

build: configure
	@$(ACTIVATE); cmake --build --preset $(PRESET)

# A build folder remembers its compiler, so it starts afresh when the environment changes.
configure:
	@$(ACTIVATE); grep -qs "$$DXRUN_ENV/bin/g++" build/$(PRESET)/CMakeCache.txt && test -e build/$(PRESET)/build.ninja \
	  || cmake --preset $(PRESET) --fresh --log-level=ERROR

# Both need the environment, which lies outside the checkout, and nothing of the checkout itself.
install: build
	@test -n "$$PREFIX" || { echo "Say where, as in: make install PREFIX=~/dxrun" >&2; exit 2; }
	@$(ACTIVATE); prefix=$$(realpath -ms -- "$${PREFIX/#\~\//$$HOME/}"); \
	  cmake --install build/$(PRESET) --prefix "$$prefix" >/dev/null; \
	  printf 'Installed. To use it: . %q\n' "$$prefix/share/dxrun/activate"

package: build
	@$(ACTIVATE); cpack --config build/$(PRESET)/CPackConfig.cmake -B build/$(PRESET)

# packaging/wheel_hook.py does the work, so that `pip install git+URL` builds the same.
wheel: build
	@$(ACTIVATE); python -m pip wheel --quiet --no-deps --wheel-dir dist .; ls -sh dist/*.whl

# Run again, a finished experiment only says where its result is.
run: build
	@$(ACTIVATE); $(THIS_MACHINE); mpirun -n $(RANKS) dxrun $(EXPERIMENT); \
	  report=$$(dxreport "$$(dxrun $(EXPERIMENT) 2>&1 >/dev/null | sed -n 's/^Result: //p')"); \
	  echo "Report: $$report"

unit: configure
	@$(ACTIVATE); cmake --build --preset $(PRESET) --target tests; ctest --preset $(PRESET)

test: unit
	@$(ACTIVATE); $(TOOLS)/python -m pytest -n 2

lint: configure
	@$(ACTIVATE); scripts/lint

format:
	@$(ACTIVATE); scripts/lint --fix

bench: build
	@$(ACTIVATE); $(TOOLS)/python tests/benchmarks/speed.py $(if $(BASELINE),--baseline "$(BASELINE)") $(OPTIONS)

bench-scale: configure
	@$(ACTIVATE); cmake --build --preset $(PRESET) --target all paced_clock; python tests/benchmarks/scale.py $(OPTIONS)

# The build for CUDA links the LibTorch of GPU_PYTHON, whose PyTorch is also the baseline.
check-gpu:
	@$(ACTIVATE); preset=$(PRESET); \
	  if [[ "$(DEVICE)" == cpu ]]; then python=$(TOOLS)/python; else \
	    nvidia-smi -L 2>/dev/null | grep '^GPU' || { echo "No GPU: nvidia-smi is missing or lists none. DEVICE=cpu tries the checks without one." >&2; exit 2; }; \
	    preset=cuda python="$(GPU_PYTHON)"; \
	    DXRUN_PYTORCH=$$("$$python" -c 'import h5py, onnx, onnxruntime, pandas, torch; print(*torch.__path__)') \
	      || { echo "$$python lacks what docs/install.md installs; GPU_PYTHON can name another." >&2; exit 2; }; \
	    export DXRUN_PYTORCH; \
	  fi; \
	  $(MAKE) --no-print-directory configure PRESET=$$preset; \
	  cmake --build --preset $$preset --target all model_probe; \
	  PATH=$$PWD/build/$$preset/bin:$$PATH "$$python" tests/benchmarks/gpu.py --device $(DEVICE) $(OPTIONS)

clean:
	rm -rf build dist
