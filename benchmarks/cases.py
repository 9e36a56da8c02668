"""What compare.py runs: the workloads, their yardsticks and targets, and their input files."""

import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Comparison:
    yardstick: str
    target: float | None = None
    engine: str = "millrace"


@dataclass
class Workload:
    name: str
    records: int
    comparisons: list[Comparison]
    units: int = 1  # What is counted for each record.
    own_result: tuple[str, ...] = ()  # Engines that do other work, and so have another checksum.


@dataclass
class Figure:
    """Something that one benchmark measures by itself."""
    name: str
    about: str
    engine: str
    records: int
    key: str
    limit: float | None
    scale: float = 1


LINES = 200_000
COPIES = {"text.txt": 56, "logs.jsonl": 72, "orders.csv": 80}  # Each makes a file of about 1 GB.
KAFKA_PARTITIONS, KAFKA_LINES = 32, 50_000  # The mock keeps 5 MiB of a partition.


def rolling(*more: Comparison) -> list[Comparison]:
    crowded = [Comparison("millrace", 0.7, "millrace@8"), Comparison("millrace", 0.3, "millrace@64")]
    return [*more, Comparison("tbb"), *crowded]


def exchange(target: float) -> list[Comparison]:
    return [Comparison("probe.cpp", target), Comparison("flink", 7), Comparison("loop")]


WINDOWS = [Comparison("loop.cpp", 2.0), Comparison("flink", 20)]
FROM_FILE = Comparison("millrace", 0.7, "file")

WORKLOADS = [
    Workload("reduce_small", 100_000_000, rolling(*exchange(1.1), Comparison("millrace", 0.25, "push"))),
    Workload("reduce_large", 50_000_000, rolling(*exchange(1.4))),
    Workload("word_count", COPIES["text.txt"] * LINES,
             rolling(*exchange(1.0), Comparison("probe.cpp", 2.0, "compact"), FROM_FILE), units=12),
    Workload("json_max_by", COPIES["logs.jsonl"] * LINES,
             rolling(Comparison("loop.cpp", 2.3), Comparison("flink"), Comparison("loop"), FROM_FILE)),
    Workload("window_tumbling", 100_000_000, [*WINDOWS, Comparison("reduce_small/millrace", 0.6, "user_reduce")],
             own_result=("reduce_small/millrace",)),
    Workload("window_sliding", 100_000_000, [*WINDOWS, Comparison("millrace", None, "user_reduce")]),
    Workload("many_panes", 100_000_000, [Comparison("ten_panes", 0.7)], own_result=("ten_panes",)),
    Workload("value_state", 100_000_000, [Comparison("reduce_small/millrace", 0.7)]),
    *(Workload(name, 30_000_000, [Comparison("loop", 1.2), Comparison("millrace", None, "more_keys")], own_result=("more_keys",))
      for name in ("sessions", "timers", "interval_join")),
    Workload("read_csv", COPIES["orders.csv"] * LINES, [Comparison("loop", 1.6)]),
    Workload("read_json", COPIES["logs.jsonl"] * LINES, [Comparison("loop", 1.6)]),
    Workload("write_csv", 36_000_000, [Comparison("loop", 1.5), Comparison("synced_loop")]),
    Workload("write_json", 16_000_000, [Comparison("loop", 1.5), Comparison("synced_loop")]),
    Workload("print", 16_000_000, [Comparison("loop", 1.5)]),
    Workload("kafka", KAFKA_PARTITIONS * KAFKA_LINES, [Comparison("kcat", 1)], own_result=("kcat",)),
    *(Workload(f"ranks_{name}", records, [Comparison(f"{name}/{engine}", target, f"{name}/{engine}@1x2") for engine in engines], units)
      for name, records, units, target, engines in [
          ("reduce_small", 200_000_000, 1, 0.5, ["millrace"]),
          ("word_count", COPIES["text.txt"] * LINES, 12, 0.5, ["millrace"]),
          ("json_max_by", COPIES["logs.jsonl"] * LINES, 1, 0.8, ["millrace", "file"]),
          ("window_tumbling", 400_000_000, 1, 0.8, ["millrace"]),
          ("window_sliding", 400_000_000, 1, 0.8, ["millrace"])]),
    Workload("checkpoint_small", 1_500_000_000, [Comparison("reduce_small/millrace", 0.95, "reduce_small/millrace+1000")]),
    Workload("checkpoint_window", 1_500_000_000, [Comparison("window_sliding/millrace", 0.95, "window_sliding/millrace+1000")]),
    Workload("checkpoint_large", 900_000_000, [Comparison("reduce_large/millrace", 0.8, "reduce_large/millrace+5000")]),
]

BYTES_A_KEY = 1024 / 10_000_000

FIGURES = [
    Figure("reduce_large", "peak memory of `reduce_large`, bytes a key", "millrace", 100_000_000, "peak_kb", 48, BYTES_A_KEY),
    Figure("latency", "latency at 100,000 records a second: median, µs", "light", 200_000, "median_us", 50),
    Figure("latency", "the same: 99th percentile, µs", "light", 200_000, "p99_us", 500),
    Figure("latency", "latency at half the peak rate: 99th percentile, µs", "half_peak", 60_000_000, "p99_us", 2000),
    Figure("latency", "longest delay while state grows by 2 million keys a second to 10 million, ms", "growing", 10_000_000, "worst_ms", 10),
    Figure("checkpoint_wait", "longest wait of a subtask's output in `checkpoint_large`, ms", "millrace+5000", 700_000_000, "wait_ms", 50),
    Figure("checkpoint_wait", "peak memory there, bytes a key", "millrace+5000", 700_000_000, "peak_kb", 72, BYTES_A_KEY),
    Figure("restore", "restoring 10 million keys, over building them from 50 million readings", "millrace+60000", 50_000_000, "share", 0.5),
    Figure("restore", "the same, over building them from one reading each", "millrace+60000", 10_000_000, "share", None),
    Figure("rescale", "longest pause of the output in four rescales of 1 million keys, ms", "millrace", 0, "pause_ms", 50),
]


def prepare_inputs(data: Path, seed: int) -> None:
    """Writes the small inputs, the large ones made of copies, and in `tenth` those again at a tenth of the size."""
    stamp, wanted = data / "stamp", f"{seed} {COPIES}"
    if stamp.exists() and stamp.read_text() == wanted:
        return
    subprocess.run([sys.executable, Path(__file__).with_name("make_inputs.py"), data, str(seed)], check=True)
    (data / "tenth").mkdir(exist_ok=True)
    for name, copies in COPIES.items():
        small = data / name
        whole = small.read_bytes()
        rows = whole.partition(b"\n")[2] if small.suffix == ".csv" else whole
        for folder, count in (data, copies), (data / "tenth", copies // 10):
            with (folder / f"large{small.suffix}").open("wb") as out:
                out.writelines([whole] + [rows] * (count - 1))
    stamp.write_text(wanted)


@contextmanager
def loaded_kafka(build: Path):
    """Yields the address of a mock cluster whose topic `views` is as full as it can be."""
    views = b"".join((build / "data/logs.jsonl").read_bytes().splitlines(keepends=True)[:KAFKA_LINES])
    with subprocess.Popen([build / "examples/mock_kafka", f"views:{KAFKA_PARTITIONS}"], stdout=subprocess.PIPE) as mock:
        try:
            servers = mock.stdout.readline().decode().strip()
            for partition in range(KAFKA_PARTITIONS):
                subprocess.run(["kcat", "-P", "-b", servers, "-t", "views", "-p", str(partition)], input=views, check=True)
            yield servers
        finally:
            mock.kill()
