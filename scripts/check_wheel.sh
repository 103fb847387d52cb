#!/usr/bin/env bash
# Install a built wheel, or the given requirement, in a new environment; use it from an empty folder.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

if [ $# = 0 ]; then
  "$root/.venv/bin/python" -m build --wheel --outdir "$work/dist" "$root" > /dev/null
  set -- "$work"/dist/*.whl
fi
"$root/.venv/bin/python" -m venv "$work/env"
"$work/env/bin/pip" install --quiet --disable-pip-version-check -c "$root/constraints.txt" "$1"

mkdir "$work/empty"
cd "$work/empty"
echo "S -> 'a' S 'b' | 'a' 'b'" > ab.cfg
{
  "$work/env/bin/gramnet" train experiment=window2
  "$work/env/bin/gramnet" classify outputs/window2/* "I am eager to be here" --json
  "$work/env/bin/gramnet" parse ab.cfg "a a b b" --json
} 2>&1 | tee "$work/printed"

grep -q '"grammatical": true' "$work/printed"
grep -q '"tree": "(S a (S a b) b)"' "$work/printed"
if grep -i warning "$work/printed"; then
  echo "a stray warning was printed" >&2
  exit 1
fi
