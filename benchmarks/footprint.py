"""What Millrace costs apart from throughput: starting, idling and compiling."""

import statistics
import subprocess
import time
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parent.parent / "docs/examples"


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
    """The share of one core that a program uses while its stdin stays silent."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
        def used() -> float:
            tasks = Path(f"/proc/{process.pid}/task").iterdir()
            return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9

        time.sleep(0.5)
        before = used()
        time.sleep(seconds)
        return (used() - before) / seconds


def report(build: Path) -> None:
    tiny = [build / "examples/keyed_basics"]
    idle = [build / "examples/latest_page_view", "-"]
    compile_example = ["c++", "-std=c++20", "-O2", f"-I{build}/include", "-c", EXAMPLES / "word_count.cpp", "-o", "/dev/null"]
    print("\n| cost | measured | target |\n|---|---|---|")
    print(f"| two 7-record jobs, whole process | {median_seconds(tiny, 101) * 1e3:.1f} ms, {peak_mb(tiny):.1f} MB | 5 ms, 10 MB |")
    print(f"| an idle job | {idle_share(idle):.3%} of a core | 0.5% |")
    print(f"| compiling `word_count` at -O2 | {median_seconds(compile_example, 3):.1f} s | about 4 s |")
