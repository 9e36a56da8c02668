#!/usr/bin/env bash
# vectors_on_arm.sh MILLRACE_INCLUDES HIGHWAY_INCLUDES: builds vectors_test.cpp for 64-bit Arm, and runs it in an emulator.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

readonly gtest=/usr/src/googletest/googletest
cd "$work"
ln -s "$2/hwy" hwy  # Its neighbours are the headers of this processor.
compile=(aarch64-linux-gnu-g++ -std=c++23 -I"$1" -isystem . -isystem "$gtest" -isystem "$gtest/include" -c)
"${compile[@]}" "$gtest"/src/{gtest-all,gtest_main}.cc &
"${compile[@]}" -O2 -Wall -Wextra -Werror "$here"/../../engine/vectors/{highway,plain}.cpp "$here/vectors_test.cpp"
wait $!
aarch64-linux-gnu-g++ -static ./*.o -o vectors_test
qemu-aarch64 ./vectors_test
