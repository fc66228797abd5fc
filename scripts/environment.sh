# Source this from bash. It installs what is missing, builds the package with colcon, and leaves
# the shell ready to run it. It uses the sourced ROS 2 if there is one, and otherwise ROS wheels.

PCC_ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# Outside the checkout, because CMake refuses numpy headers that lie within a package's source.
PCC_BUILD=${XDG_CACHE_HOME:-$HOME/.cache}/pcc_ensemble_ros/${ROS_DISTRO:-wheels}-$(
  cksum <<<"$PCC_ROOT" | cut -d' ' -f1
)

source "$PCC_ROOT/scripts/installing.sh"

_pcc_choose_python() {
  # A sourced ROS was built for the default Python. The ROS wheels exist only for 3.10 to 3.13.
  PCC_PYTHON=python3
  [ -z "${ROS_DISTRO:-}" ] || return 0
  local suits='import sys; sys.exit(not (3, 10) <= sys.version_info < (3, 14))'
  for PCC_PYTHON in python3 python3.13 python3.12 python3.11 python3.10; do
    "$PCC_PYTHON" -c "$suits" 2>/dev/null && return
  done
  echo "Source a ROS 2, or install one of Python 3.10 to 3.13 for the ROS wheels." >&2
  return 1
}

_pcc_system_packages() {
  local missing=() sudo=
  command -v cmake >/dev/null || missing+=(cmake)
  command -v make >/dev/null && command -v g++ >/dev/null || missing+=(build-essential)
  "$PCC_PYTHON" -c 'import ensurepip' 2>/dev/null || missing+=(python3-venv)
  "$PCC_PYTHON" -c 'import os, sysconfig; os.stat(sysconfig.get_path("include") + "/Python.h")' \
    2>/dev/null || missing+=(python3-dev)
  [ ${#missing[@]} = 0 ] && return
  if ! command -v apt-get >/dev/null; then
    echo "Install your system's equivalents of: ${missing[*]}" >&2
    return 1
  fi
  [ "$(id -u)" = 0 ] || sudo=sudo
  $sudo apt-get update -q && $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qy "${missing[@]}"
}

_pcc_python_packages() {
  local lists=("$PCC_ROOT/requirements.txt") options=() pins=()
  local stamp=$PCC_BUILD/venv/requirements${PCC_TESTING:+-test}.stamp
  [ -z "${PCC_TESTING:-}" ] || lists+=("$PCC_ROOT"/{training/requirements,scripts/requirements-test}.txt)
  if [ -n "${ROS_DISTRO:-}" ]; then
    options=(--system-site-packages)
    # ROS's compiled messages work only with the major version of numpy that built them.
    pins=("$(python3 -c 'import numpy; print(f"numpy=={numpy.__version__[0]}.*")')") || return
    pins+=("setuptools<80") # as colcon requires
    command -v colcon >/dev/null || pins+=(colcon-common-extensions)
  else
    lists+=("$PCC_ROOT/scripts/requirements-ros-wheels.txt")
  fi
  [ -x "$PCC_BUILD/venv/bin/pip" ] || "$PCC_PYTHON" -m venv "${options[@]}" "$PCC_BUILD/venv" || return
  source "$PCC_BUILD/venv/bin/activate"
  cat "${lists[@]}" | cmp -s - "$stamp" && return
  echo "Installing Python packages into $PCC_BUILD/venv"
  _pcc_cpu_torch
  pip install -q "${lists[@]/#/--requirement=}" "${pins[@]}" || return
  [ -n "${ROS_DISTRO:-}" ] || _pcc_relocate_wheels || return
  cat "${lists[@]}" >"$stamp"
}

_pcc_build() {
  if [ -z "${ROS_DISTRO:-}" ]; then
    export AMENT_PREFIX_PATH=$VIRTUAL_ENV CMAKE_PREFIX_PATH=$VIRTUAL_ENV
  fi
  echo "Building into $PCC_BUILD/install"
  if ! (cd "$PCC_BUILD" && colcon build --base-paths "$PCC_ROOT" --symlink-install \
    --cmake-args -DBUILD_TESTING=OFF >colcon.log 2>&1); then
    cat "$PCC_BUILD/colcon.log" >&2
    return 1
  fi
  source "$PCC_BUILD/install/local_setup.bash"
}

_pcc_choose_python && _pcc_system_packages && _pcc_python_packages && _pcc_build
