#!/usr/bin/env bash
# Installs what the tests and linters of sdk/ need, unless that has been done since this script or the lock file changed.
# Python's packages go in the folder WRIT_PYTHON_ENV, by default writ/python in your cache folder; Node's in sdk/typescript.
set -euo pipefail
cd "$(dirname "$0")/.."
env=${WRIT_PYTHON_ENV:-${XDG_CACHE_HOME:-$HOME/.cache}/writ/python}
shared=(httpx 'langgraph>=1.1,<2' 'langchain>=1.2,<2' pyjwt cryptography pytest 'ruff==0.16.*' 'mypy==2.3.*' hatchling)

if ! cmp -s tools/sdk-env.sh "$env/.installed-from"; then
  if command -v micromamba >/dev/null; then
    # conda-forge's langsmith insists on an old openai-agents, which it does not need. So that goes in last, after what it does need.
    for_openai=('mcp>=1.11,<2' 'griffe<2' types-requests distro jiter sniffio tqdm)
    micromamba create -y -q -p "$env" -c conda-forge python=3.11 pip "${shared[@]}" "${for_openai[@]}"
    micromamba install -y -q -p "$env" -c conda-forge --no-deps 'openai-agents>=0.10' 'openai>=2.2,<3'
  else
    python3 -m venv "$env"
    "$env/bin/python" -m pip install -q "${shared[@]}" 'openai-agents>=0.10'
  fi
  cp tools/sdk-env.sh "$env/.installed-from"
fi

cd sdk/typescript
if ! cmp -s package-lock.json node_modules/.installed-from; then
  npm ci --ignore-scripts --prefer-offline --no-audit --no-fund --loglevel=error
  cp package-lock.json node_modules/.installed-from
fi
