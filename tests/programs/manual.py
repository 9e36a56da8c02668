"""manual.py OUTPUT PAGE...: turns the manual's C++ blocks into tests.

A `cpp` block becomes the body of a test, with `env` at parallelism 1, in an empty folder. Its declarations of records
go before the test. If a `text` block follows, the test must print exactly that. A block marked `cpp no-run` is only
compiled, and so is one with its own main().
"""

import re
import sys
from pathlib import Path

BLOCK = re.compile(r"^```cpp( no-run)?\n(.*?)^```\n(?:\s*^```text\n(.*?)^```\n)?", re.S | re.M)
DECLARATION = re.compile(r"^(?:(?:struct|class|enum) [^\n]*\};[^\n]*|(?:struct|class) .*?^\};|[A-Z_]{9,}\([^\n]*|using [^\n]*)\n", re.S | re.M)

includes, tests = {'#include "support/manual.hpp"'}, []
for page in map(Path, sys.argv[2:]):
    for number, block in enumerate(BLOCK.finditer(page.read_text()), 1):
        no_run, code, expected = block.groups()
        name = f"{page.stem.replace('-', '_').lower()}_{number}"
        includes.update(re.findall(r"^#include .*", code, re.M))
        code = re.sub(r"^#include .*", "", code, flags=re.M)
        if "int main(" not in code:
            declarations, body = "".join(DECLARATION.findall(code)), DECLARATION.sub("", code)
            code = f"{declarations}\nvoid example([[maybe_unused]] millrace::Environment& env) {{ {{\n{body}}} }}\n"
            if not no_run:
                assert expected is not None, f"{page}: block {number} shows no output; add it, or mark the block no-run"
                code += f'TEST(Manual, {name}) {{ EXPECT_EQ(millrace::test::output_of(example), R"---({expected})---"); }}\n'
        tests.append(f"namespace {name} {{\nusing namespace std::chrono_literals;\n{code}}}\n")
Path(sys.argv[1]).write_text("\n".join(sorted(includes) + tests))
