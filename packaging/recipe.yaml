# rattler-build build --recipe packaging/recipe.yaml --channel conda-forge --output-dir /some/folder
package:
  name: dxrun
  version: "0.1.0"

source:
  path: ..

build:
  script:
    # rattler-build shuts pip off from its index, and only the wheel has a new enough ONNX Runtime.
    - env -u PIP_NO_INDEX $PREFIX/bin/python3 -m pip install --no-deps --target build/wheel 'onnxruntime==1.32.*'
    - >-
      cmake -S . -B build/conda -G Ninja $CMAKE_ARGS -DCMAKE_BUILD_TYPE=Release -DDXRUN_TESTS=OFF
      -DCMAKE_INSTALL_PREFIX=$PREFIX -DCMAKE_PREFIX_PATH=$PREFIX -DDXRUN_PYTHON=$PREFIX/bin/python3
      -DDXRUN_ONNXRUNTIME=$PWD/build/wheel/onnxruntime
    - cmake --build build/conda --parallel $CPU_COUNT
    - cmake --install build/conda
    - cp -r $PREFIX/share/dxrun/python/* $SP_DIR

# The versions are those of environment.yml.
requirements:
  build:
    - gxx_linux-64 14.4.*
    - sysroot_linux-64 2.28.*
    - cmake 4.4.*
    - ninja 1.13.*
  host:
    - libtorch 2.14.1.* cpu*
    - openmpi 5.0.*
    - hdf5 2.2.* nompi*
    - highfive 3.3.*
    - libboost-devel 1.91.*
    - tomlplusplus 3.3.*
    - cli11 2.7.*
    - libhwy 1.4.*
    - onednn 3.13.* omp*
    - eigen 5.0.*
    - fmt 12.1.*
    - zlib 1.3.*
    - libpng 1.6.*
    - libdeflate 1.25.*
    - libarchive 3.8.* lgpl*
    - libiconv 1.18.*
    - libutf8proc 2.11.*
    - libjpeg-turbo 3.2.*
    - libtiff 4.7.*
    - libwebp-base 1.6.*
    - libonnx 1.22.*
    - libprotobuf  # in the version that libonnx was built with
    - onnxruntime-cpp 1.24.* *cpu  # for its headers
    - pip
    - python 3.13.*
    - highs 1.15.*
    - libcurl 8.23.*
    - openssl 3.6.*
  run:
    - bash
    - cloudpickle 3.1.*
    - hdf5 2.2.* nompi*
    - libarchive 3.8.* lgpl*
    - libtorch 2.14.1.* cpu*
    - python 3.13.*
    - h5py 3.16.*
    - pandas 3.0.*
    - tomli-w 1.2.*
    - scipy 1.18.*
    - matplotlib-base 3.11.*
    - jinja2 3.1.*
    - mlxtend 0.24.*
  ignore_run_exports:
    from_package:
      - onnxruntime-cpp

tests:
  - script:
      - . $PREFIX/share/dxrun/activate
      - export DXRUN_CACHE=$PWD/cache OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,sm
      - mpirun -n 2 dxrun mnist_table --set seeds.count=20 --out table.h5
      - dxreport table.h5
      - python -c "import dxrun; dxrun.run('mnist_table', seeds={'count':20})"

about:
  summary: Tests neural networks by coverage-guided search
  license: MIT
  license_file: LICENSE
