# Steps that environment.sh and check-install share. Each works in the active virtual environment.

_pcc_cpu_torch() {
  # A torch that is there already stays: on a Jetson, no other can use the GPU.
  pip show -q torch 2>/dev/null && return
  # The default build brings gigabytes of CUDA libraries. If no other can be had, it still works.
  local wanted=torch==2.13.0+cpu
  nvidia-smi -L >/dev/null 2>&1 || pip install -q "$wanted" 2>/dev/null ||
    pip install -q --retries 1 "$wanted" --extra-index-url https://download.pytorch.org/whl/cpu ||
    echo "No CPU build of torch is to be had; taking the default build." >&2
}

_pcc_relocate_wheels() {
  # Their CMake files name the headers of Python and numpy on the machine that built them.
  local python numpy
  python=$(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))') &&
    numpy=$(python3 -c 'import numpy; print(numpy.get_include())') &&
    find "$VIRTUAL_ENV/share" -name '*.cmake' -exec sed -i -E \
      -e "s|/opt/python/[^\";]*/numpy/_?core/include|$numpy|g" \
      -e "s|/opt/python/[^\";]*/include/python3[.0-9]*|$python|g" {} +
}
