"""What compare.py runs: the workloads, their yardsticks and targets, and their input files."""

import subprocess
import sys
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


LINES = 200_000
TEXT_COPIES, LOG_COPIES = 56, 72  # Each makes a file of about 1 GB.


def rolling(*more: Comparison) -> list[Comparison]:
    crowded = [Comparison("millrace", 0.7, "millrace@8"), Comparison("millrace", 0.3, "millrace@64")]
    return [*more, Comparison("tbb"), *crowded]


EXCHANGE = [Comparison("probe.cpp", 0.8), Comparison("flink", 7), Comparison("loop")]
FROM_FILE = Comparison("millrace", 0.7, "file")

WORKLOADS = [
    Workload("reduce_small", 100_000_000, rolling(*EXCHANGE)),
    Workload("reduce_large", 50_000_000, rolling(*EXCHANGE)),
    Workload("word_count", TEXT_COPIES * LINES, rolling(*EXCHANGE, FROM_FILE), units=12),
    Workload("json_max_by", LOG_COPIES * LINES,
             rolling(Comparison("loop.cpp", 1.5), Comparison("flink"), Comparison("loop", 1.5), FROM_FILE)),
]


def prepare_inputs(data: Path, seed: int) -> None:
    stamp, wanted = data / "stamp", f"{seed} {TEXT_COPIES} {LOG_COPIES}"
    if stamp.exists() and stamp.read_text() == wanted:
        return
    subprocess.run([sys.executable, Path(__file__).with_name("make_inputs.py"), data, str(seed)], check=True)
    for small, large, copies in ("text.txt", "large.txt", TEXT_COPIES), ("logs.jsonl", "large.jsonl", LOG_COPIES):
        with (data / large).open("wb") as out:
            out.writelines([(data / small).read_bytes()] * copies)
    stamp.write_text(wanted)
