"""Kills the jobs of crash_jobs.cpp at seeded moments, resumes them, and compares their output with an unbroken run's.

The seed fixes the inputs, the parallelisms and the record at which each signal is sent. What the job's threads are
doing at that instant still varies from run to run. A failure leaves its files behind. With --mpirun, each run has one to
three ranks, and the signal goes to one of them.
"""

import argparse
import gzip
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from random import Random

JOBS = ["rolling_state", "sliding_windows", "session_windows", "timers", "interval_join", "rolling_files"]
RECORDS = 20_000
KEYS = 60
REPORT_EVERY = 100  # The jobs print the number of each such record.
PACE_MICROSECONDS = 25
KILLS_PER_ROUND = 4
PATIENCE_SECONDS = 60
INTERRUPTED = 130
KILLED = -signal.SIGKILL, 128 + signal.SIGKILL  # Alone, and as mpirun reports it.


class Failure(Exception):
    pass


def require(condition, message):
    if not condition:
        raise Failure(message)


def write_inputs(folder, random):
    def rows(late_share):
        for number in range(1, RECORDS + 1):
            delay = random.randrange(1000 if random.random() < late_share else 50)
            yield number, f"key{random.randrange(KEYS)}", 1000 + number - delay, random.randrange(1000)

    def text(separator, late_share):
        return "".join(separator.join(map(str, row)) + "\n" for row in rows(late_share))

    folder.mkdir()
    (folder / "readings.txt").write_text(text(" ", late_share=0.02))
    for name, late_share in ("readings.csv", 0.02), ("left.csv", 0), ("right.csv", 0):
        (folder / name).write_text("number,key,millis,value\n" + text(",", late_share))


def read_output(job, folder):
    """Each key's published lines, in order. A CSV header counts as a line of the key "key"."""
    lines = defaultdict(list)
    for path in sorted(folder.glob("[!.]*")):
        text = (gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()).decode()
        require(text.endswith("\n"), f"{path} ends in the middle of a line")
        for line in text.splitlines():
            lines[json.loads(line)["key"] if ".jsonl" in path.suffixes else line.split(",")[0]].append(line)
    if job == "interval_join":  # How its two inputs interleave is not promised.
        return {key: sorted(pairs) for key, pairs in lines.items()}
    return dict(lines)


def require_same(expected, actual):
    for key in sorted(expected.keys() | actual.keys()):
        wanted, found = expected.get(key, []), actual.get(key, [])
        if wanted != found:
            at = next((at for at, (a, b) in enumerate(zip(wanted, found)) if a != b), min(len(wanted), len(found)))
            raise Failure(f"{key} has {len(found)} lines and should have {len(wanted)}. From line {at} they are "
                          f"{found[at:at + 3]} and should be {wanted[at:at + 3]}")


def fingerprint(folder):
    return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in folder.rglob("*") if path.is_file()}


class Process:
    """One run of a job. It is killed if it hangs, or on leaving the `with` block."""

    def __init__(self, command, victim=None):
        """Under mpirun, `victim` says which of its processes gets the signal."""
        self._victim = victim
        self.reports = []
        self.log = ""
        self._hung = False
        self._process = subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                                         text=True)
        self._watchdog = threading.Timer(PATIENCE_SECONDS, self._give_up)
        self._watchdog.start()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._watchdog.cancel()
        self._process.kill()
        self._process.__exit__(*error)

    def _give_up(self):
        self._hung = True
        self._process.kill()

    def await_record(self, number):
        for line in self._process.stdout:
            self.reports.append(int(line))
            if self.reports[-1] >= number:
                return

    def send(self, signal_number):
        if self._victim is None:
            return self._process.send_signal(signal_number)
        with suppress(FileNotFoundError, ProcessLookupError, IndexError):
            ranks = Path(f"/proc/{self._process.pid}/task/{self._process.pid}/children").read_text().split()
            os.kill(int(ranks[self._victim]), signal_number)

    def wait(self, *allowed_codes):
        self.reports += map(int, self._process.stdout)
        self.log = self._process.stderr.read()
        code = self._process.wait()
        require(not self._hung, f"the job hung:\n{self.log}")
        require(code in allowed_codes, f"the job exited with {code}:\n{self.log}")
        return code


@dataclass
class Moment:
    """Send the signal `delay` seconds after the job has read `record`, or after it was started if that is 0."""
    signal: signal.Signals
    record: int
    delay: float


def choose_moments(random, kills, with_stop):
    """Most are in mid-input. Some kills come as a job restores, and some as it finishes and publishes."""
    signals = [signal.SIGKILL] * kills + [signal.SIGTERM] * with_stop
    random.shuffle(signals)
    records = sorted(random.sample(range(RECORDS // 10, RECORDS * 9 // 10, REPORT_EVERY), len(signals)))
    moments = [Moment(each, record, random.uniform(0, 0.005)) for each, record in zip(signals, records)]
    for moment in moments[1:]:
        if moment.signal == signal.SIGKILL and random.random() < 0.15:
            moment.record, moment.delay = 0, random.uniform(0, 0.015)
    if moments[-1].signal == signal.SIGKILL and random.random() < 0.4:
        moments[-1].record, moments[-1].delay = RECORDS, random.uniform(0, 0.01)
    return moments


class Bench:
    """The program, its inputs, and what each job writes when nothing disturbs it."""

    def __init__(self, program, mpirun, folder, seed):
        self.program = program
        self.mpirun = mpirun
        self.folder = folder
        self.inputs = folder / "in"
        self._expected = {}
        write_inputs(self.inputs, Random(seed))

    def expected(self, job):
        if job not in self._expected:
            out = self.folder / f"unbroken-{job}"
            out.mkdir()
            with Process([self.program, job, self.inputs, out, "--parallelism", 1]) as process:
                process.wait(0)
            self._expected[job] = read_output(job, out)
            require(len(self._expected[job]) >= KEYS, f"the unbroken run of {job} left keys out")
        return self._expected[job]


class Round:
    """One job, taken from its start to its end by any number of processes."""

    def __init__(self, bench, job, random):
        self.tally = Counter()
        self.history = []
        self._bench = bench
        self._job = job
        self._random = random
        self._expected = bench.expected(job)
        self._folder = Path(tempfile.mkdtemp(prefix=f"{job}-", dir=bench.folder))
        self._out = self._folder / "out"
        self._out.mkdir()
        self._kills_while_reading = 0

    def start(self):
        flags = ["--parallelism", self._random.choice([1, 2, 3, 4, 5, 8]),
                 "--checkpoint-interval", f"{self._random.randint(2, 8)}ms"]
        ranks = self._random.choice([1, 2, 2, 3, 3]) if self._bench.mpirun else 1
        launcher, victim = ([self._bench.mpirun, "-n", ranks], self._random.randrange(ranks)) if ranks > 1 else ([], None)
        self.history.append(" ".join(map(str, flags + launcher[1:])))
        return Process([*launcher, self._bench.program, self._job, self._bench.inputs, self._out, "--pace", PACE_MICROSECONDS * ranks,
                        "--checkpoint-dir", self._folder / "checkpoints", *flags], victim)

    def interrupt(self, moment):
        is_kill = moment.signal == signal.SIGKILL
        with self.start() as process:
            self.history[-1] += f", {moment.signal.name} {moment.delay * 1000:.1f} ms after record {moment.record}"
            if moment.record:
                process.await_record(moment.record)
            time.sleep(moment.delay)
            process.send(moment.signal)
            landed = process.wait(0, *KILLED if is_kill else [INTERRUPTED]) != 0
        self._note_progress(process)
        if landed and is_kill:
            self.tally["kills"] += 1
            self._kills_while_reading += bool(process.reports)
        elif landed:
            self.tally["stops"] += 1
            require("will resume from" in process.log, f"SIGTERM took no last checkpoint:\n{process.log}")
        self._check_published_so_far()

    def finish(self):
        with self.start() as process:
            process.wait(0)
        self._note_progress(process)
        self.check_output()
        self._check_nothing_left_to_do()
        shutil.rmtree(self._folder)

    def check_output(self):
        require_same(self._expected, read_output(self._job, self._out))
        hidden = [path.name for path in self._out.glob(".*")]
        require(not hidden, f"hidden files are left: {hidden}")

    def _note_progress(self, process):
        """A kill counts as mid-job once a later process has gone on from past the start of the input."""
        if not process.reports:
            return
        self.history[-1] += f"; read {min(process.reports)} to {max(process.reports)}"
        if "resumes from" in process.log and min(process.reports) > REPORT_EVERY:
            self.tally["mid_job"] += self._kills_while_reading
        self._kills_while_reading = 0

    def _check_published_so_far(self):
        """A single file is absent or whole. A series holds the start of each key's lines."""
        actual = read_output(self._job, self._out)
        if self._job == "rolling_files":
            require_same({key: self._expected.get(key, [])[:len(lines)] for key, lines in actual.items()}, actual)
        elif actual:
            require_same(self._expected, actual)

    def _check_nothing_left_to_do(self):
        before = fingerprint(self._folder)
        with self.start() as process:
            process.wait(0)
        require("had already finished" in process.log, f"a finished job did not say so:\n{process.log}")
        require(not process.reports, "a finished job read its input again")
        require(fingerprint(self._folder) == before, "a finished job changed its files")


def test_kills(bench, options):
    tally = Counter()
    rounds = 0
    while tally["kills"] < options.kills:
        job = JOBS[rounds % len(JOBS)]
        random = Random(f"{options.seed}/{rounds}")
        kills = min(KILLS_PER_ROUND, options.kills - tally["kills"])
        current = Round(bench, job, random)
        try:
            for moment in choose_moments(random, kills, with_stop=rounds == 0 or random.random() < 0.4):
                current.interrupt(moment)
            current.finish()
        except Failure as failure:
            history = "\n  ".join(current.history)
            raise Failure(f"round {rounds}, {job}: {failure}\nIts processes:\n  {history}") from None
        tally += current.tally
        rounds += 1
        require(rounds <= options.kills, "the jobs keep finishing before they can be killed")
    summary = (f"{tally['kills']} kills, {tally['mid_job']} of them in mid-job with progress saved, "
               f"and {tally['stops']} stops, in {rounds} rounds")
    require(tally["mid_job"] * 2 >= tally["kills"] and tally["stops"] > 0, f"too few signals hit their mark: {summary}")
    print(summary)


def test_shared_folder(bench, options):
    current = Round(bench, "rolling_state", Random(options.seed))
    with current.start() as first:
        first.await_record(RECORDS // 10)
        first.send(signal.SIGSTOP)  # It must not finish meanwhile.
        with current.start() as second:
            second.wait(1)
        require("another job is using the checkpoint folder" in second.log, f"the wrong refusal:\n{second.log}")
        first.send(signal.SIGCONT)
        first.wait(0)
    current.check_output()


def main():
    tests = {"kills": test_kills, "shared_folder": test_shared_folder}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the crash_jobs executable")
    parser.add_argument("test", nargs="?", choices=tests, default="kills")
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--mpirun", type=Path, help="the launcher, such as tests/mpi/mpirun")
    options = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="millrace-crash-"))
    try:
        tests[options.test](Bench(options.program.resolve(), options.mpirun, folder, options.seed), options)
    except BaseException as error:
        print(f"FAILED with --seed {options.seed}. The files are in {folder}", file=sys.stderr)
        if isinstance(error, Failure):
            sys.exit(str(error))
        raise
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
