#!/usr/bin/env bash
# check.sh WAY BUILD: runs the word count from a new project, outside the checkout, that gets Millrace in one way.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
root=$here/../..
build=$2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

readonly warnings=(-Wall -Wextra -Wconversion -Werror)

count_words_with() {
  mkdir "$work/project"
  cp "$here/CMakeLists.txt" "$root/docs/examples/word_count.cpp" "$work/project"
  cmake -S "$work/project" -B "$work/user" -G Ninja -DCMAKE_CXX_FLAGS="${warnings[*]}" "$@"
  cmake --build "$work/user" --parallel "$(nproc)"
  [[ $("$work/user/word_count" - --top 1 <<<"to be or not to") == "(to,2)" ]]
  if grep -E 'librdkafka|libmpi' "$work/user/build.ninja"; then echo "The core must need neither." && return 1; fi
}

installed() {
  cmake --install "$build" --prefix "$work/installed"
  mv "$work/installed" "$work/moved"
  # Some warnings come only from the optimiser, and none from a system header.
  count_words_with -DCMAKE_PREFIX_PATH="$work/moved" -DCMAKE_BUILD_TYPE=Release -DCMAKE_NO_SYSTEM_FROM_IMPORTED=ON
}

deb() {
  cpack --config "$build/CPackConfig.cmake" -B "$work"
  apt-get install --simulate "$work"/*.deb
  dpkg-deb -x "$work"/*.deb "$work/system"
  count_words_with -DCMAKE_PREFIX_PATH="$work/system/usr"
}

# From a repository of the files as they are now, built by Clang on a machine that seems to have no Kafka or MPI.
fetched() {
  local git=(git --git-dir "$work/millrace.git" -c user.name=test -c user.email=test@invalid)
  git init --quiet --bare --initial-branch main "$work/millrace.git"
  "${git[@]}" --work-tree "$root" add --all
  "${git[@]}" --work-tree "$root" commit --quiet --no-gpg-sign --message Millrace
  count_words_with -DMILLRACE_URL="file://$work/millrace.git" --toolchain "$root/cmake/clang.cmake" \
    -DCMAKE_DISABLE_FIND_PACKAGE_PkgConfig=ON -DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON
}

"$1"
