"""Runs the programs of files/ beside the same jobs on DuckDB and Polars, and checks that their results agree."""

import argparse
import csv
import math
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import vectors

PEERS = ("duckdb", "polars")
PEER_PACKAGES = ["python-duckdb=1.5", "polars=1.44"]
MEGABYTES = 500


@dataclass
class Job:
    program: str
    key_columns: int
    target: float | None = None
    most_mb: float = math.inf
    shape: str = ""

    @property
    def name(self) -> str:
        return f"{self.program}_{self.shape}" if self.shape else self.program


JOBS = [
    Job("brc", 1, 2.0, most_mb=40),
    Job("events", 2, 1.5, most_mb=40),
    Job("bars", 2, 2.0),
    *(Job("sales", 1, shape=shape) for shape in ("plain", "wide", "quoted", "crlf", "decimal_commas", "small_files")),
]


class Bench:
    """The inputs, and the three engines. Each run returns its seconds, and leaves its result in ENGINE.csv."""

    def __init__(self, build: Path, parallelism: int, seed: int, variables: dict[str, str]):
        self.programs = build / "benchmarks"
        self.folder = build / "data/files"
        self.python = build / "peers/bin/python"
        self.parallelism = str(parallelism)
        self.variables = variables
        self.peak_mb = 0.0
        self.install_peers()
        self.write_inputs(seed)

    def install_peers(self) -> None:
        if self.python.exists():
            return
        subprocess.run(["micromamba", "create", "-y", "-q", "-p", self.python.parents[1], "-c", "conda-forge",
                        *PEER_PACKAGES], stdout=sys.stderr, check=True)

    def write_inputs(self, seed: int) -> None:
        stamp, wanted = self.folder / "stamp", f"{MEGABYTES} {seed}"
        if stamp.exists() and stamp.read_text() == wanted:
            return
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True)
        subprocess.run([self.programs / "make_files", self.folder, str(MEGABYTES), str(seed)], check=True)
        subprocess.run(["sync"], check=True)  # Or the first job would share the machine with the disk's writer.
        stamp.write_text(wanted)

    def run_millrace(self, job: Job) -> float:
        """The whole process is timed."""
        command = ["/usr/bin/time", "-f", "%M", "-o", "peak", str(self.programs / job.program),
                   "--parallelism", self.parallelism, *job.shape.split()]
        with (self.folder / "millrace.csv").open("w") as output:
            start = time.perf_counter()
            subprocess.run(command, cwd=self.folder, env=self.variables, stdout=output, check=True)
            seconds = time.perf_counter() - start
        self.peak_mb = max(self.peak_mb, int((self.folder / "peak").read_text()) / 1024)
        return seconds

    def run_peer(self, peer: str, job: Job) -> float:
        """Only the query is timed."""
        command = [str(self.python), str(Path(__file__).parent / "files/peers.py"), peer, job.program,
                   self.parallelism, f"{peer}.csv", job.shape]
        return float(subprocess.check_output(command, cwd=self.folder, env=self.variables))

    def result(self, engine: str, job: Job) -> list[tuple[list[str], list[float]]]:
        with (self.folder / f"{engine}.csv").open(encoding="utf-8") as file:
            rows = list(csv.reader(file))[1:]
        return sorted((row[:job.key_columns], [float(cell) for cell in row[job.key_columns:]]) for row in rows)

    def require_same_results(self, job: Job) -> None:
        """Sums of doubles depend on their order, so numbers must agree to nine digits."""
        ours = self.result("millrace", job)
        for peer in PEERS:
            theirs = self.result(peer, job)
            if not ours or len(ours) != len(theirs):
                sys.exit(f"{job.name}: Millrace has {len(ours)} rows, and {peer} has {len(theirs)}.")
            for one, other in zip(ours, theirs):
                pairs = zip(one[1], other[1], strict=True)
                if one[0] != other[0] or not all(math.isclose(*pair, rel_tol=1e-9, abs_tol=1e-9) for pair in pairs):
                    sys.exit(f"{job.name}: Millrace has {one} where {peer} has {other}.")


def compare(job: Job, bench: Bench, rounds: int) -> None:
    bench.peak_mb = 0
    bench.run_millrace(job)  # Brings the input into the page cache.
    times = [(bench.run_millrace(job), *(bench.run_peer(peer, job) for peer in PEERS)) for _ in range(rounds)]
    bench.require_same_results(job)
    ratio = min(statistics.median(each[peer] / each[0] for each in times) for peer in range(1, 1 + len(PEERS)))
    seconds = " | ".join(f"{statistics.median(engine):.3f}" for engine in zip(*times))
    target = ""
    if job.target is not None:
        memory = f" in {job.most_mb:g} MB" if math.isfinite(job.most_mb) else ""
        target = f"{job.target:g}{memory} {'met' if ratio >= job.target and bench.peak_mb < job.most_mb else 'MISSED'}"
    print(f"| {job.name} | {seconds} | {bench.peak_mb:.0f} | {ratio:.2f} | {target} |", flush=True)


def report(chosen: Callable[[str], bool], build: Path, options: argparse.Namespace) -> None:
    jobs = [job for job in JOBS if chosen(f"files:{job.name}") or chosen(job.name)]
    if not jobs:
        return
    if not shutil.which("micromamba") and not (build / "peers").exists():
        print("The jobs over files are left out. Install micromamba, which fetches DuckDB and Polars.", file=sys.stderr)
        return
    cap = options.vectors or vectors.avx2_if_there()
    bench = Bench(build, options.parallelism, options.seed, os.environ | vectors.variables(cap))
    print(f"\nOver files, with the vector code for {cap or 'this processor'}:\n")
    print("| job | Millrace s | DuckDB s | Polars s | peak MB | over the faster | target |\n" + "|---" * 7 + "|")
    for job in jobs:
        compare(job, bench, options.rounds)
    if any(job.shape == "quoted" for job in jobs):
        print("\nDuckDB reads the quoted file on one thread, as its parallel reader refuses it.")
