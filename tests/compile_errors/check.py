"""check.py FILE COMPILER [FLAGS]: each mistake in FILE must fail to compile, with its one sentence as the first error."""

import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

source, compiler = sys.argv[1], sys.argv[2:]


def first_error(number: str) -> str:
    done = subprocess.run([*compiler, "-fsyntax-only", f"-DMISTAKE={number}", source], capture_output=True, text=True)
    return next((line for line in done.stderr.splitlines() if "error" in line.partition(": ")[2][:12]), "")


mistakes = dict(re.findall(r"MISTAKE == (\d+) +// (.*)", Path(source).read_text()))
assert mistakes and first_error("0") == "", "the file must compile when no mistake is chosen"
with ThreadPoolExecutor(2) as pool:
    errors = dict(zip(mistakes, pool.map(first_error, mistakes)))
wrong = [number for number, sentence in mistakes.items() if sentence not in errors[number].replace("\\'", "'")]
for number in wrong:
    print(f"mistake {number}: expected {mistakes[number]!r}, but the first error is {errors[number]!r}")
sys.exit(1 if wrong else 0)
