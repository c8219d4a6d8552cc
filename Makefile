# A thin wrapper around the CMake presets. Each recipe runs in the project's environment.
SHELL := bash
.SHELLFLAGS := -eo pipefail -c
PRESET ?= release
RANKS ?= $(shell nproc)
EXPERIMENT ?= experiments/mnist_table.toml
THIS_MACHINE := export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,sm
ACTIVATE := . scripts/activate
TOOLS = $$(scripts/environment environment-test.yml)/bin

.PHONY: build run test unit lint format bench clean configure

build: configure
	@$(ACTIVATE); cmake --build --preset $(PRESET)

# A build folder remembers its compiler, so it starts afresh when the environment changes.
configure:
	@$(ACTIVATE); grep -qs "$$DXRUN_ENV/bin/g++" build/$(PRESET)/CMakeCache.txt && test -e build/$(PRESET)/build.ninja \
	  || cmake --preset $(PRESET) --fresh --log-level=ERROR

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
	@$(ACTIVATE); $(TOOLS)/python tests/benchmarks/speed.py $(BASELINE)

clean:
	rm -rf build
