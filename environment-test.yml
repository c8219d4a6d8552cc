# What only tests, linters and benchmarks need. `make run` does not install it.
name: dxrun-test
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.13
  - pytorch-cpu=2.14
  - h5py=3.16
  - pandas=3.0
  - tomli-w=1.2
  - cloudpickle=3.1
  - scipy=1.18
  - matplotlib-base=3.11
  - jinja2=3.1
  - pillow=12.3
  - pytest=9.1
  - pytest-xdist=3.8
  - ruff=0.16
  - mypy=1.20
  - pandas-stubs=3.0
  - clang=22.1
  - clang-tools=22.1
  - clangxx=22.1
  - compiler-rt=22.1
  - scikit-learn=1.9
  - nbclient=0.11
  - ipykernel=7.4
  - pip
  # conda-forge's ONNX Runtime does not solve beside this PyTorch.
  - pip:
      - onnx==1.22.*
      - onnxruntime==1.32.*
      - onnxscript==0.7.*
      - opencv-python-headless==5.1.*
      - polygraphy==0.53.*
      - skl2onnx==1.20.*
      - transformers==5.27.*
