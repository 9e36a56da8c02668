"""What Millrace costs apart from throughput: starting, idling and compiling."""

import os
import statistics
import subprocess
import time
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parent.parent / "docs/examples"


def mpirun(ranks: int) -> list[str]:
    return ["mpirun", "--oversubscribe", "--bind-to", "none", *["--allow-run-as-root"] * (os.geteuid() == 0), "-n", str(ranks)]


def median_seconds(command: list, runs: int) -> float:
    def once() -> float:
        start = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        return time.perf_counter() - start

    return statistics.median(once() for _ in range(runs))


def peak_mb(command: list) -> float:
    done = subprocess.run(["/usr/bin/time", "-f", "%M", *command], check=True, capture_output=True, text=True)
    return int(done.stderr.split()[-1]) / 1024


def idle_share(command: list, seconds: float = 5) -> float:
    """The share of one core that a program, or its busiest rank, uses while its stdin stays silent."""
    def used(pid: str) -> float:
        return sum(int((task / "schedstat").read_text().split()[0]) for task in Path(f"/proc/{pid}/task").iterdir()) / 1e9

    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
        time.sleep(2)
        pids = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split() or [process.pid]
        before = [used(pid) for pid in pids]
        time.sleep(seconds)
        return max(used(pid) - earlier for pid, earlier in zip(pids, before)) / seconds


def report(build: Path) -> None:
    tiny = [build / "examples/keyed_basics"]
    idle = [build / "examples/latest_page_view", "-"]
    compile_example = ["c++", "-std=c++23", "-O2", f"-I{build}/include", "-c", EXAMPLES / "word_count.cpp", "-o", "/dev/null"]
    print("\n| cost | measured | target |\n|---|---|---|")
    print(f"| two 7-record jobs, whole process | {median_seconds(tiny, 101) * 1e3:.1f} ms, {peak_mb(tiny):.1f} MB | 5 ms, 10 MB |")
    print(f"| an idle job | {idle_share(idle):.3%} of a core | 0.5% |")
    print(f"| an idle rank | {idle_share([*mpirun(2), f'{idle[0]}_mpi', '-']):.1%} of a core | 3% |")
    print(f"| compiling `word_count` at -O2 | {median_seconds(compile_example, 3):.1f} s | about 4 s |")
