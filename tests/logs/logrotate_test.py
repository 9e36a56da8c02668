"""Follows a log that the real logrotate rotates, while the job runs, is frozen and is killed at seeded moments.

Every line that logrotate keeps must arrive once and in order. If it keeps too few files, the job may instead stop and
name the gap.
"""

import argparse
import gzip
import itertools
import os
import random
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from pathlib import Path

LOGROTATE = shutil.which("logrotate", path=os.environ["PATH"] + ":/usr/sbin")
DEADLINE = 60


class Log:
    """A program that writes numbered lines without a pause, and opens its log again after each rotation."""

    def __init__(self, folder, mode, keep):
        self.path = folder / "logs" / "app.log"
        self.path.parent.mkdir(mode=0o755)
        self._folder, self._mode, self._keep = folder, mode.split(","), keep
        self._rotations = itertools.count(20240101)
        self._lock = threading.Lock()
        self._file = open(self.path, "ab", buffering=0)
        self._numbers = itertools.count()
        self._stopped = threading.Event()
        self._writer = threading.Thread(target=self._write_on, daemon=True)
        self._writer.start()
        self.kept = set()

    def write(self):
        with self._lock:
            line = f"line {next(self._numbers)}"
            self._file.write(f"{line}\n".encode())
            return line

    def _write_on(self):
        while not self._stopped.wait(0.0005):
            self.write()

    def rotate(self):
        self.write()
        copies = "copytruncate" in self._mode
        settings = [*self._mode, f"rotate {self._keep}", f"dateformat -{next(self._rotations)}"]
        if not copies:
            settings.append("create")
        config = self._folder / "config"
        config.write_text(f"{self.path} {{\n" + "\n".join(settings) + "\n}\n")
        config.chmod(0o644)
        subprocess.run([LOGROTATE, "--force", "--state", self._folder / "state", config], check=True)
        time.sleep(0.01)  # Meanwhile lines still go to the file that has been renamed, or even packed and removed.
        with self._lock:
            self._file.close()
            self._file = open(self.path, "ab", buffering=0)
        self._note_kept()

    def _note_kept(self):
        for file in self.path.parent.iterdir():
            data = file.read_bytes()
            self.kept.update((gzip.decompress(data) if file.suffix == ".gz" else data).decode().split("\n")[:-1])

    def finish(self):
        """Returns the last line."""
        self._stopped.set()
        self._writer.join()
        last = self.write()
        self._file.close()
        self._note_kept()
        return last


class Job:
    def __init__(self, program, folder, log):
        self._out = folder / "out"
        self._saved = folder / "saved"
        self._errors = folder / "errors"
        self._command = [program, log, self._out / "lines.txt", "--checkpoint-dir", self._saved]
        self._process = None

    def start(self, rng):
        interval = rng.choice(["10ms", "100ms", "500ms"])
        with open(self._errors, "w") as errors:
            self._process = subprocess.Popen([*self._command, "--checkpoint-interval", interval], stderr=errors)

    def signal(self, number):
        self._process.send_signal(number)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def has_failed(self):
        return self._process.poll() is not None

    def errors(self):
        return self._errors.read_text()

    def has_checkpoint(self):
        return any(self._saved.glob("checkpoint-??????"))

    def lines(self):
        return [line for file in sorted(self._out.glob("lines-*")) for line in file.read_text().splitlines()]


def wait_until(condition):
    deadline = time.monotonic() + DEADLINE
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)


def disturb(rng, job, log):
    """Rotates up to three times, with the job running, behind or dead."""
    state = rng.choice(["running", "behind", "dead"])
    if state == "behind":
        job.signal(signal.SIGSTOP)
    elif state == "dead":
        job.kill()
    for _ in range(rng.randint(1, 3)):
        time.sleep(rng.uniform(0, 0.08))
        log.rotate()
    if state == "behind":
        job.signal(signal.SIGCONT)
    elif state == "dead":
        job.start(rng)
    time.sleep(rng.uniform(0, 0.25))


def run(program, mode, seed, folder):
    rng = random.Random(seed)
    keeps_all = seed % 3 < 2
    log = Log(folder, mode, keep=100 if keeps_all else 2)
    job = Job(program, folder, f"{log.path}*" if seed % 2 else log.path)
    job.start(rng)
    try:
        wait_until(lambda: job.has_checkpoint() or job.has_failed())
        for _ in range(5):
            disturb(rng, job, log)
        last = log.finish()
        wait_until(lambda: last in job.lines() or job.has_failed())
        has_failed = job.has_failed()
    finally:
        job.kill()

    lines = job.lines()
    assert len(lines) == len(set(lines)), "a line has arrived twice"
    kept = sorted(log.kept, key=lambda line: int(line.split()[1]))
    arrived = [line for line in lines if line in log.kept]
    if has_failed:
        assert not keeps_all and "allow_gaps()" in job.errors(), job.errors()
        kept = kept[: len(arrived)]
    wrong = [pair for pair in itertools.zip_longest(kept, arrived) if pair[0] != pair[1]]
    assert not wrong, f"expected {wrong[0][0]}, but found {wrong[0][1]}\n{job.errors()}"
    return f"{len(arrived)} lines{', and then a gap' if has_failed else ''}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("mode", help="logrotate's directives, with commas between them")
    parser.add_argument("--seeds", type=int, nargs=2, default=[0, 3], metavar=("FIRST", "END"))
    arguments = parser.parse_args()
    for seed in range(*arguments.seeds):
        print(f"seed {seed}: ", end="", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            print(run(arguments.program, arguments.mode, seed, Path(folder)))


if __name__ == "__main__":
    main()
