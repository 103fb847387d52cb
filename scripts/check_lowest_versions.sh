#!/usr/bin/env bash
# Run the tests with the lowest version of each dependency that pyproject.toml allows.
# Usage: check_lowest_versions.sh [ENVIRONMENT [PYTEST_ARGUMENT ...]]; an environment is kept.
set -euo pipefail
cd "$(dirname "$0")/.."
environment=${1:-}
if [ -z "$environment" ]; then
  environment=$(mktemp -d)
  trap 'rm -rf "$environment"' EXIT
fi

"${PYTHON:-python3}" -m venv "$environment"
"$environment/bin/python" - > "$environment/lowest.txt" <<'END'
import re, tomllib

with open("pyproject.toml", "rb") as file:
    project = tomllib.load(file)["project"]
for requirement in sum(project["optional-dependencies"].values(), project["dependencies"]):
    if bound := re.match(r"([\w-]+)>=([\d.]+)", requirement):
        print(f"{bound[1]}=={bound[2]}")
END
"$environment/bin/pip" install --quiet --disable-pip-version-check \
  -c "$environment/lowest.txt" -e ".[dev]"
"$environment/bin/python" -m pytest "${@:2}"
