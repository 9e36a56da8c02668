#!/usr/bin/env bash
# check.sh BUILD: builds a user's project against Millrace installed from BUILD, and against its source.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

count_words_with() {
  cmake -S "$here" -B "$work/user" -G Ninja --fresh "$@"
  cmake --build "$work/user"
  [[ $("$work/user/word_count" - --top 1 <<<"to be or not to") == "(to,2)" ]]
}

cmake --install "$1" --prefix "$work/installed"
mv "$work/installed" "$work/moved"
count_words_with -DCMAKE_PREFIX_PATH="$work/moved"
count_words_with -DMILLRACE_SOURCE="$here/../.."
