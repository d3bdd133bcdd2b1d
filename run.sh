#!/usr/bin/env bash
# Runs `tf-lenet COMMAND` in this clone's own .venv, which it makes or mends first when needed.
# `./run.sh test` runs the tests, and `./run.sh gpu-check` the GPU's tests and benchmark.
# PYTHON chooses the interpreter for a new .venv.
set -euo pipefail

root=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
venv=$root/.venv
python=$venv/bin/python

fail() {
  echo "Error: $*" >&2
  exit 1
}

# The extras that this call needs. Each is installed once, and has a stamp of its own.
extras=(base)
case "${1:-}" in
  test | gpu-check) extras+=(dev) ;;
  export) [[ "$*" != *onnx* && "$*" != *tflite* && "$*" != *quantize* ]] || extras+=(export) ;;
  sweep) [[ "$*" != *--scheduler* ]] || extras+=(cluster) ;;
esac

# A stamp is written last, and names all that the install depends on. So an interrupted install,
# changed dependencies and a moved clone all leave it missing or wrong.
stamp="$root $(cat "$root/setup.cfg" "$root/pyproject.toml" | cksum)"

installed() {
  [[ -x $python && -f $venv/stamp-$1 && $(<"$venv/stamp-$1") == "$stamp" ]]
}

make_venv() {
  local candidates=(python3 python3.13 python3.12 python3.11 python) candidate version found=
  [[ -z ${PYTHON:-} ]] || candidates=("$PYTHON")
  for candidate in "${candidates[@]}"; do
    version=$("$candidate" -V 2>&1) || continue
    if [[ $version =~ Python\ 3\.1[123]\. ]]; then
      "$candidate" -m venv --clear "$venv" ||
        fail "$candidate cannot make $venv. On Debian or Ubuntu, install python3-venv."
      return
    fi
    found+="${found:+, }$version ($candidate)"
  done
  fail "tf-lenet needs Python 3.11 to 3.13, but found: ${found:-nothing that runs as ${candidates[*]}}." \
    "Install one, or name it: PYTHON=python3.12 ./run.sh ..."
}

install() {
  local extra=$1 target=$root
  installed "$extra" && return # Another call did it while this one waited.
  # After an interruption, a package may be half there; only a fresh start is sure to mend that.
  if [[ -e $venv/installing || ! -x $python || $(cat "$venv/stamp-base" 2>/dev/null) != "$root "* ]]; then
    make_venv
  fi
  [[ $extra == base ]] || target="${root}[$extra]"
  echo "Installing tf-lenet ($extra) in $venv. This takes a minute or two, once."
  touch "$venv/installing"
  trap 'exit 130' INT
  if ! "$python" -m pip install --quiet --disable-pip-version-check --editable "$target"; then
    rm "$venv/installing" # pip gave up by itself, as when offline, so what worked still works.
    fail "The install failed; pip says why above. Run the same command to try again."
  fi
  echo "$stamp" | tee "$venv/stamp-$extra" >"$venv/stamp-base"
  rm "$venv/installing"
}

for extra in "${extras[@]}"; do
  if ! installed "$extra" || [[ -e $venv/installing ]]; then
    [[ -w $root ]] || fail "Cannot make $venv: $root is read-only. Use: pip install $root"
    (
      if command -v flock >/dev/null; then flock 9; fi
      [[ ! -e $venv/installing ]] || rm -f "$venv"/stamp-*
      install "$extra"
    ) 9>"$root/.venv.lock" >&2
  fi
done

# CUDA's libraries are gigabytes, and only a command that may compute on a card waits for them. They
# have a lock of their own, and no mark of an install under way, because the CPU works without them.
words=$(tr '[:upper:]' '[:lower:]' <<<" $* ")
insists_on_card() {
  [[ $words =~ -device[=\ ]gpu\  || $words == " gpu-check "* ]]
}

may_use_card() {
  [[ $words =~ ^\ (train|evaluate|parity|predict|plot|explore|sweep|test)\  ]] || insists_on_card || return
  [[ ! $words =~ \ (--help|-h|--?device[=\ ]cpu|--?scheduler[^\ ]*)\  && ! ${CUDA_VISIBLE_DEVICES-0} =~ ^(-1)?$ ]] &&
    command -v nvidia-smi >/dev/null &&
    { [[ -e /dev/nvidiactl || -e /dev/dxg ]] || nvidia-smi -L >/dev/null 2>&1; }
}

install_cuda() {
  installed gpu && return
  echo "Installing CUDA's libraries (about 3 GB) in $venv, once. --device=cpu does without them."
  trap 'exit 130' INT
  if "$python" -m pip install --quiet --disable-pip-version-check --editable "${root}[gpu]"; then
    echo "$stamp" >"$venv/stamp-gpu"
  else
    echo "$stamp" >"$venv/stamp-gpu-failed"
    echo "That failed; pip says why above. Going on without them. To try again, give --device=gpu."
  fi
}

if ! installed gpu && [[ -w $venv ]] && may_use_card; then
  if ! installed gpu-failed || insists_on_card; then
    (
      if command -v flock >/dev/null; then flock 9; fi
      install_cuda
    ) 9>"$venv/gpu.lock" >&2
  fi
fi

if [[ ${1:-} == gpu-check ]]; then
  cd "$root"
  exec "$python" -m benchmarks.gpu_check "${@:2}"
fi
if [[ ${1:-} == test ]]; then
  cd "$root"
  exec "$python" -m pytest --numprocesses=2 "${@:2}"
fi
export TF_LENET_PROGRAM=$0 # For commands that are shown to be typed.
# -P: a file in the caller's folder, such as keras.py, must not stand in for a library.
exec "$python" -P -m tf_lenet "$@"
