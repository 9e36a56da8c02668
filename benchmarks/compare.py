#!/usr/bin/env python3
"""Runs each benchmark beside its yardsticks, checks that their results agree, and prints a table of ratios.

The engines of a workload run alternately, each in a new process, and a ratio is the median over the rounds.
"""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import time
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import files
import footprint
import vectors
import wide
from cases import FIGURES, WORKLOADS, Figure, Workload, loaded_kafka, prepare_inputs

HERE = Path(__file__).resolve().parent
FLAGS = ["-std=c++23", "-O3", "-DNDEBUG"]  # Those of CMake's Release build.


@dataclass
class Run:
    seconds: float
    result: str
    peak_mb: float | None
    figures: dict[str, str] | None = None


class Engines:
    """Starts an engine by name. `millrace@8` is that engine at parallelism 8, `millrace+1000` takes a checkpoint every
    1,000 ms, `millrace@1x2` is two ranks of one worker, and `a/b` is engine b on workload a."""

    def __init__(self, build: Path, options: argparse.Namespace):
        self.build, self.options, self.data = build, options, build / "data"
        self.kafka = ""
        self.external = {"flink"} if options.flink else set()
        if options.yardsticks:
            self.compile_yardstick("probe.cpp", ["-pthread"])
            abseil = subprocess.check_output(["pkg-config", "--libs", "absl_flat_hash_map"], text=True).split()
            self.compile_yardstick("loop.cpp", [*abseil, "-lsimdjson"])

    def compile_yardstick(self, name: str, libraries: list[str]) -> None:
        source, program = self.options.yardsticks / name, self.build / f"{name}.out"
        if not program.exists() or program.stat().st_mtime < source.stat().st_mtime:
            subprocess.run(["c++", *FLAGS, source, "-o", program, *libraries], check=True)
        self.external.add(name)

    def available(self, engine: str) -> bool:
        if engine == "probe.cpp" and self.options.seed != 0:
            return False  # It has one seed.
        return engine in self.external or engine not in ("flink", "probe.cpp", "loop.cpp")

    def run_kcat(self, records: int) -> Run:
        start = time.perf_counter()
        subprocess.run(["kcat", "-C", "-q", "-b", self.kafka, "-t", "views", "-c", str(records)], stdout=subprocess.DEVNULL, check=True)
        return Run(time.perf_counter() - start, "", None)

    def run(self, workload: Workload, engine: str, data: Path | None = None, program: str = "millrace_bench") -> Run:
        if engine == "kcat":
            return self.run_kcat(workload.records)
        name, _, checkpoint_ms = engine.partition("+")
        name, _, parallelism = name.partition("@")
        parallelism, _, ranks = parallelism.partition("x")
        shutil.rmtree(self.data / "checkpoints", ignore_errors=True)
        parallelism, records = parallelism or str(self.options.parallelism), str(workload.records)
        benchmark = name if "/" in name else f"{workload.name}/{name}"
        command = {
            "probe.cpp": [self.build / "probe.cpp.out", workload.name, records, parallelism],
            "loop.cpp": [self.build / "loop.cpp.out", workload.name, records, self.data],
            "flink": [HERE / "flink/run.sh", workload.name, parallelism, records, self.data],
        }.get(name, [self.build / "benchmarks" / program, f"--benchmark_filter=^{benchmark}/",
                     "--benchmark_format=json"])
        command = [*footprint.mpirun(int(ranks)), *command] if ranks else command
        variables = {"P": parallelism, "N": records, "SEED": str(self.options.seed), "DATA_DIR": str(data or self.data),
                     "KAFKA": self.kafka, "CHECKPOINT_MS": checkpoint_ms or "0"}
        done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
        (self.data / "written").unlink(missing_ok=True)
        if done.returncode != 0 or "checksum=" not in done.stdout:
            sys.exit(f"{workload.name} on {engine} failed:\n{done.stdout}{done.stderr}")
        line = done.stdout
        if name not in self.external:
            report = json.loads(line)["benchmarks"][0]
            line = f"seconds={report['real_time']} {report['label']}"
        found = dict(re.findall(r"(\w+)=(\S+)", line))
        peak = int(found["peak_kb"]) / 1024 if "peak_kb" in found else None
        return Run(float(found["seconds"]), f"count={found['count']} checksum={found['checksum']}", peak, found)


def compare(workload: Workload, engines: Engines, rounds: int) -> None:
    pairs = [pair for pair in workload.comparisons if engines.available(pair.yardstick)]
    runs: dict[str, list[Run]] = {engine: [] for pair in pairs for engine in (pair.engine, pair.yardstick)}
    for _ in range(rounds):
        for engine, own in runs.items():
            own.append(engines.run(workload, engine))
    results = {(engine, run.result) for engine, own in runs.items() for run in own if engine not in workload.own_result}
    if len({result for _, result in results}) > 1:
        sys.exit(f"{workload.name}: the results differ: {sorted(results)}")

    def rate(engine: str) -> float:
        return workload.records * workload.units / statistics.median(run.seconds for run in runs[engine]) / 1e6

    for pair in pairs:
        ratio = statistics.median(b.seconds / a.seconds for a, b in zip(runs[pair.engine], runs[pair.yardstick]))
        target = "" if pair.target is None else f"{pair.target:g} {'met' if ratio >= pair.target else 'MISSED'}"
        if sent := int((runs[pair.engine][0].figures or {}).get("sent", 0)):
            target += f"; {sent / workload.records / workload.units:.3g} bytes sent a record"
        peak = max(run.peak_mb or 0 for run in runs[pair.engine])
        print(f"| {workload.name} | {pair.engine} | {rate(pair.engine):.1f} | {peak:.0f} | {pair.yardstick} "
              f"| {rate(pair.yardstick):.1f} | {ratio:.2f} | {target} |", flush=True)


def measure(figures: list[Figure], engines: Engines, rounds: int) -> None:
    runs: dict[tuple, list[Run]] = {}  # Figures of one benchmark share its runs.
    for figure in figures:
        benchmark = figure.name, figure.engine, figure.records
        if benchmark not in runs:
            runs[benchmark] = [engines.run(Workload(figure.name, figure.records, []), figure.engine) for _ in range(rounds)]
        values = [float(run.figures[figure.key]) * figure.scale for run in runs[benchmark]]
        value = statistics.median(values)
        target = "" if figure.limit is None else f"{figure.limit:g} {'met' if value <= figure.limit else 'MISSED'}"
        print(f"| {figure.about} | {round(value, 2):g} | {round(max(values), 2):g} | {target} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("only", nargs="*", metavar="PATTERN",
                        help="run only the workloads whose names start so, or `files`, `footprint`, `wide` or "
                             "`wide:PREFIX`")
    parser.add_argument("--vectors", choices=vectors.CAPS, default="",
                        help="use no better vector code than this; by default the best, and for `files` avx2")
    parser.add_argument("--flink", action="store_true", help="add Apache Flink")
    parser.add_argument("--yardsticks", type=Path, metavar="DIR", help="add the probe.cpp and loop.cpp in DIR")
    parser.add_argument("--more", action="store_true", help="add parallelism 8 and 64 and small inputs to `wide`")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--parallelism", type=int, default=2)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    def chosen(name: str) -> bool:
        return not options.only or any(re.match(pattern, name) for pattern in options.only)

    engines = Engines(HERE.parent / "build/bench", options)
    os.environ.update(vectors.variables(options.vectors))
    files.report(chosen, engines.build, options)
    if any(chosen(case.name) for case in (*WORKLOADS, *FIGURES)) or chosen("footprint"):
        prepare_inputs(engines.data, options.seed)
    if any(chosen(workload.name) for workload in WORKLOADS):
        print("\n| workload | engine | M/s | peak MB | yardstick | M/s | ratio | target |\n" + "|---" * 8 + "|")
    for workload in WORKLOADS:
        if chosen(workload.name):
            with loaded_kafka(engines.build) if workload.name == "kafka" else nullcontext("") as engines.kafka:
                compare(workload, engines, options.rounds)
    if figures := [figure for figure in FIGURES if chosen(figure.name)]:
        print("\n| figure | median | worst | limit |\n" + "|---" * 4 + "|")
        measure(figures, engines, options.rounds)
    wide.report(chosen, engines, options.rounds, options.more)
    if chosen("footprint"):
        footprint.report(engines.build)
        for name, engine in ("word_count", "file"), ("read_csv", "millrace"), ("json_max_by", "file"):
            workload = next(each for each in WORKLOADS if each.name == name)
            small, large = (engines.run(workload, engine, data).peak_mb for data in (engines.data / "tenth", engines.data))
            print(f"| `{name}` on 100 MB and on 1 GB | {small:.0f} MB, {large:.0f} MB | flat, under 100 MB |")


if __name__ == "__main__":
    main()
