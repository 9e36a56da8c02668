"""Runs the jobs of mpi_jobs.cpp under mpirun. BUILD names the build folder."""

import gzip
import json
import os
import re
import subprocess
import tempfile
import time
import unittest
import urllib.request
from contextlib import contextmanager
from pathlib import Path
from random import Random
from subprocess import DEVNULL, PIPE

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ["BUILD"]).resolve()
JOBS = BUILD / "tests/mpi_jobs"
PATIENCE_SECONDS = 120


def command(ranks, arguments):
    return [str(word) for word in [*[HERE / "mpirun", "-n", ranks] * (ranks > 1), JOBS, *arguments]]


def run(ranks, *arguments, stdin=""):
    return subprocess.run(command(ranks, arguments), input=stdin, capture_output=True, text=True, timeout=PATIENCE_SECONDS)


@contextmanager
def start(words):
    with subprocess.Popen(words, stdin=DEVNULL, stdout=PIPE, stderr=PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


def eventually(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return result


def records_out(summary, operator):
    """Of each subtask."""
    rows = re.search(rf"^{operator} .*\n((?:  subtask.*\n)+)", summary, re.M)[1]
    return [int(row.split()[-1]) for row in rows.splitlines()]


class Case(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def write_sales(self, name, rows):
        random = Random(rows)
        text = "\ufeffSales in May\n\nPrice;Shop\r\n" + "".join(f'{row};"shop\n{random.randrange(40)}"\r\n' for row in range(rows))
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
        return text


class Jobs(Case):
    def test_files_and_stdin_are_divided_and_stay_in_order(self):
        text = self.write_sales("one.csv", 60_000)
        self.write_sales("several/a.csv.gz", 30_000)
        self.write_sales("several/b.csv", 30_001)
        for source, stdin in (self.folder / "one.csv", ""), (self.folder / "several", ""), ("-", text):
            alone = run(1, "sales", source, stdin=stdin)
            done = run(3, "sales", source, "--summary", "--parallelism", 2, stdin=stdin)
            self.assertEqual((done.returncode, done.stdout), (0, alone.stdout), done.stderr)
            self.assertEqual(alone.stdout.count("(shop"), 40)
            self.assertEqual(done.stderr.count("records in"), 1)
            self.assertEqual([count > 0 for count in records_out(done.stderr, "read_csv")].count(True), 6, done.stderr)

    def test_subtasks_span_the_ranks_and_results_gather_on_the_first(self):
        self.assertEqual(sorted(run(2, "places", "--parallelism", 2).stdout.splitlines()), [
            "rank 0: 600 mapped, 600 pulled, in order true, [0/4@0, 1/4@1, 2/4@0, 3/4@1]",
            "rank 1: 600 mapped, 0 pulled, in order false, []"])

    def test_only_the_first_ranks_host_ends_the_job(self):
        done = run(2, "takes_a_few", self.folder / "kept", "--checkpoint-dir", self.folder / "checkpoints")
        self.assertEqual((done.returncode, done.stdout, done.stderr), (0, "1000 pulled\n", ""))
        self.assertTrue((self.folder / "kept").exists())

    def test_max_drift_holds_back_inputs_on_other_ranks(self):
        self.assertEqual(run(3, "drift").returncode, 0)

    def test_the_page_on_the_first_rank_shows_them_all(self):
        with start(command(2, ["endless", "--web", 0, "--parallelism", 1])) as process:
            url = re.search(r"http://\S+", process.stderr.readline())[0] + "job.json"
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

            def shows_slow_rank():
                job = json.load(opener.open(url))
                busy = [subtask["busy"] for subtask in job["operators"][1]["subtasks"]] if job and job["operators"] else [0, 0]
                return busy[1] > max(busy[0], 0.5) and job["ranks"] == 2 and job["bottleneck"] == 1

            eventually(shows_slow_rank)

    def test_help_and_the_plan_are_printed_once(self):
        self.assertEqual(run(2, "--help").stdout.count("Usage:"), 1)
        self.assertEqual(run(2, "endless", "--explain", "--parallelism", 3).stdout.count("stage 1, parallelism 6"), 1)


class Failures(Case):
    def assert_one_error(self, done, pattern):
        self.assertEqual((done.returncode, done.stdout), (1, ""), done.stderr)
        self.assertRegex(done.stderr, rf"\Aerror: {pattern}.*\n\Z")

    def test_an_error_names_its_rank_and_operator(self):
        self.assert_one_error(run(3, "failing", 1, "--parallelism", 1), 'rank 2: operator "check" .* failure 1')

    def test_a_failure_to_open_reaches_every_rank(self):
        self.assertEqual(run(2, "fails_to_open").stdout, "30 refusals\n" * 2)

    def test_a_job_restarts_on_every_rank(self):
        done = run(3, "failing", 2, "--restarts", 2, "--checkpoint-dir", self.folder, "--checkpoint-interval", "5ms", "--parallelism", 1)
        self.assertEqual((done.returncode, done.stdout), (0, run(1, "failing", 0).stdout), done.stderr)
        self.assertEqual(done.stderr.count("starts again"), 2)

    def test_mistakes_are_refused_before_the_job_starts(self):
        for mistake, message in {
            "graph": 'rank 1 has operator "other" .* where rank 0 has operator "entries"',
            "throws": "rank 1: no licence",
            "leaves": "rank 1 has ended its program",
            "type": 'the input of operator "sink_to" cannot be sent .*Unnamed',
            "pointer": 'the input of operator "for_each" cannot be sent .*Pointing',
            "push": 'operator "from_source" is a push source',
        }.items():
            self.assert_one_error(run(2, "mistaken", mistake, "--log-level", "error"), message)
        self.assert_one_error(run(2, "sales", self.folder / "missing.csv"), 'operator "read_csv": .*missing.csv')

    def test_a_file_that_differs_on_another_rank_is_an_error(self):
        self.write_sales("first/sales.csv", 50_000)
        self.write_sales("second/sales.csv", 50_001)
        each = [["-n", "1", "--wdir", self.folder / name, JOBS, "sales", "sales.csv"] for name in ("first", "second")]
        done = subprocess.run([HERE / "mpirun", *each[0], ":", *each[1]], stdin=DEVNULL, capture_output=True, text=True)
        self.assert_one_error(done, "rank 1: .*sales.csv is missing here, or is not the file that rank 0 has")


class Kafka(Case):
    def test_partitions_are_divided_and_offsets_follow_delivery(self):
        with start([BUILD / "examples/mock_kafka", "in:4"]) as cluster:
            servers = cluster.stdout.readline().strip()
            kcat = ["kcat", "-q", "-b", servers, "-t", "in"]
            for partition in range(4):
                words = "".join(f"word{number}\n" for number in range(100))
                subprocess.run([*kcat, "-P", "-p", str(partition)], input=words, text=True, check=True)
            with start(command(2, ["copy_topic", servers, "--parallelism", 1])) as job:
                lines = sorted(job.stdout.readline() for _ in range(400))
                uncommitted = [*kcat, "-C", "-e", "-o", "stored", "-X", "group.id=ranks", "-X", "enable.auto.commit=false",
                               "-X", "topic.auto.commit.enable=false", "-X", "auto.offset.reset=earliest"]
                eventually(lambda: subprocess.run(uncommitted, capture_output=True, check=True).stdout == b"")
        self.assertEqual(lines, sorted(f"(word{number},{count})\n" for number in range(100) for count in range(1, 5)))


class Network(Case):
    def test_a_slow_sink_across_tcp_loses_nothing_and_memory_stays_flat(self):
        sandbox = ["unshare", "--map-root-user", "--net", "--mount"]
        if subprocess.run([*sandbox, "true"]).returncode != 0:
            self.skipTest("this system allows no namespaces")
        peaks = []
        for records in 40_000, 240_000:
            done = subprocess.run([*sandbox, HERE / "two_hosts", JOBS, "slow_sink", str(records), "--parallelism", "1"],
                                  stdin=DEVNULL, capture_output=True, text=True, timeout=PATIENCE_SECONDS)
            self.assertEqual(re.findall(r"(\d+) in order", done.stdout), [str(records)] * 2, done.stderr)
            self.assertGreater(int(re.search(r"cable carried (\d+)", done.stdout)[1]), records * 100)
            peaks.append(max(map(int, re.findall(r"peak (\d+)", done.stdout))))
        # The longer run sends the slow rank 100 MB more.
        self.assertLess(peaks[1] - peaks[0], 20_000, peaks)


if __name__ == "__main__":
    unittest.main()
