"""Runs the example programs as a user would. EXAMPLES names the folder of their executables."""

import os
import re
import signal
import subprocess
import tempfile
import time
import unittest
from contextlib import contextmanager
from pathlib import Path
from subprocess import PIPE
from unittest import mock

EXAMPLES = Path(os.environ["EXAMPLES"])
SAMPLES = Path(__file__).resolve().parents[2] / "docs/examples"
VIEWS = SAMPLES / "page_views.jsonl"


def run(example, *arguments, stdin=""):
    return subprocess.run([EXAMPLES / example, *map(str, arguments)], input=stdin, capture_output=True, text=True)


@contextmanager
def start(example, *arguments):
    command = [EXAMPLES / example, *map(str, arguments)]
    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


class Tutorials(unittest.TestCase):
    def test_keyed_basics(self):
        self.assertEqual(run("keyed_basics", "--parallelism", 1).stdout.split(),
                         "(Apollo,1) (Paul,1) (Tom,1) (Paul,2) (Apollo,2) (Tom,2) (Marry,1) "
                         "(Apollo,1) (Paul,3) (Tom,2) (Paul,3) (Apollo,2) (Tom,4) (Marry,6)".split())

    def test_water_sensors(self):
        done = run("water_sensors", "--parallelism", 1)
        self.assertEqual(re.findall(r"vc=(\d+)", done.stdout), ["20", "10", "80", "70", "160"])
        self.assertEqual((done.stderr.count("] open "), done.stderr.count("reduce(")), (1, 3))
        self.assertEqual(run("water_sensors", "--parallelism", 3).stderr.count("] open "), 3)

    def test_latest_page_view(self):
        for parallelism in 1, 2, 8:
            done = run("latest_page_view", VIEWS, "--parallelism", parallelism)
            self.assertEqual(re.findall(r"/(\w+)\.html", done.stdout), ["dior", "lv", "lv"])

    def test_durable_totals_survive_a_kill(self):
        with tempfile.TemporaryDirectory() as folder:
            totals, saved = Path(folder, "totals.csv"), Path(folder, "saved")
            command = "durable_totals", totals, "--records", 3000, "--checkpoint-dir", saved, "--checkpoint-interval", "10ms"
            with start(*command) as process:
                while process.poll() is None and not any(path.name > "checkpoint-000004" for path in saved.glob("c*")):
                    time.sleep(0.002)
            self.assertFalse(totals.exists())
            self.assertRegex(run("../millrace-checkpoint", saved).stdout, r'(?s)"sales".*"next index".*"totals".* keys, ')
            self.assertIn("resumes from", run(*command, "--parallelism", 3).stderr)
            self.assertEqual(totals.read_text().split()[1:], [f"{shop},300,{300 * shop}" for shop in range(10, 0, -1)])
            self.assertIn("had already finished", run(*command).stderr)

    def test_road_sensors(self):
        self.assertEqual(run("road_sensors", SAMPLES / "speeds.csv", "--parallelism", 1).stdout.splitlines(), [
            "2015-09-01T11:00:00Z mean 80.0", "2015-09-01T12:00:00Z mean 60.0",
            "2015-09-01T11:25:00Z session of 3 readings", "2015-09-01T15:00:00Z mean 40.0",
            "2015-09-01T15:00:00Z session of 1 readings"])

    def test_price_bars_open_and_close_by_time(self):
        for parallelism in 1, 3:
            done = run("price_bars", SAMPLES / "trades.csv", "--parallelism", parallelism)
            self.assertEqual(done.stdout.splitlines(), [
                "key,start,end,is_update,value.open,value.high,value.low,value.close",
                "ACME,2024-05-02T09:30:00Z,2024-05-02T09:31:00Z,false,10,12,9,11",
                "ACME,2024-05-02T09:31:00Z,2024-05-02T09:32:00Z,false,13,13,13,13"])

    def test_fraud_alerts(self):
        self.assertEqual(re.findall(r"account (\d+)", run("fraud_alerts", SAMPLES / "payments.jsonl").stdout), ["1"])

    def test_word_count(self):
        done = run("word_count", "-", "--top", 2, "--parallelism", 4, stdin="“Été, the ÉTÉ’s\nThe THE")
        self.assertEqual(done.stdout, "(the,3)\n(été,2)\n")
        self.assertEqual(run("word_count", "-", stdin="cafe\u0301s").stdout, "(cafe\u0301s,1)\n")


class Kafka(unittest.TestCase):
    def test_latest_page_view_on_kafka(self):
        with start("mock_kafka") as cluster:
            servers = cluster.stdout.readline().strip()
            produce = ["kcat", "-P", "-b", servers, "-t", "kafka2flink", "-p", "0"]
            subprocess.run(produce, input=b'{"sent": "before the job"}', check=True)
            with start("latest_page_view", "--kafka", servers, "--log-level", "debug") as job:
                self.assertIn("starts", job.stderr.readline())
                pages = []
                for view in VIEWS.read_bytes().splitlines():
                    subprocess.run(produce, input=view, check=True)
                    pages += re.findall(r"/(\w+)\.html", job.stdout.readline())
                job.send_signal(signal.SIGINT)
                code = job.wait()
        self.assertEqual((pages, code), (["dior", "lv", "lv"], 0))


class Run(unittest.TestCase):
    def test_help_lists_the_programs_own_arguments(self):
        done = run("word_count", "--help")
        self.assertEqual(done.returncode, 0)
        self.assertRegex(done.stdout, r"(?s)FILE.*--top.*--parallelism")

    def test_a_wrong_command_line_exits_with_2(self):
        for arguments in [], ["-", "--top", "many"], ["-", "--colour"], ["-", "-D", "nameless"]:
            self.assertEqual(run("word_count", *arguments).returncode, 2, arguments)

    def test_an_error_is_one_line_and_exits_with_1(self):
        for arguments, message in (["missing.txt"], "missing.txt"), (["-", "--parallelism", 0], "parallelism 0"):
            done = run("word_count", *arguments)
            self.assertEqual((done.returncode, done.stdout), (1, ""))
            self.assertRegex(done.stderr, rf"\Aerror: .*{message}.*\n\Z")

    def test_the_vector_code_can_be_chosen_and_a_wrong_name_is_refused(self):
        with mock.patch.dict(os.environ, MILLRACE_VECTORS="plain"):
            self.assertEqual(run("word_count", "-", "--top", 1, stdin="to be or\nnot to").stdout, "(to,2)\n")
        with mock.patch.dict(os.environ, MILLRACE_VECTORS="mmx"):
            done = run("word_count", "-", stdin="word")
        self.assertEqual(done.returncode, 1)
        self.assertRegex(done.stderr, r'MILLRACE_VECTORS is "mmx", and this processor has only .*plain')

    def test_summary_shows_each_subtask(self):
        self.assertRegex(run("water_sensors", "--summary", "--parallelism", 2).stderr, r"reduce +5 +5\n  subtask 1")

    def test_a_typed_line_answers_at_once_and_ctrl_c_keeps_it(self):
        with start("latest_page_view", "-") as process:
            print(VIEWS.read_text().splitlines()[0], file=process.stdin, flush=True)
            self.assertIn("dior", process.stdout.readline())
            process.send_signal(signal.SIGINT)
            self.assertEqual(process.wait(), 0)

    def test_ctrl_c_tells_of_open_windows_or_fires_them(self):
        for flags, fired in ([], 0), (["--drain"], 1):
            with start("troubled_shop", "--summary", "--log-level", "debug", *flags) as process:
                self.assertIn("starts", process.stderr.readline())
                time.sleep(0.3)
                process.send_signal(signal.SIGINT)
                log = process.stderr.read()
                self.assertEqual(process.wait(), 0)
            self.assertEqual("windows or joins open" in log, not fired, log)
            if fired:
                self.assertRegex(log, r"\ndiscard +[1-9]")

    def test_ctrl_c_in_a_file_gives_no_totals(self):
        with tempfile.NamedTemporaryFile() as file:
            file.write(b"word\n" * 40_000_000)
            file.flush()
            with start("word_count", file.name, "--log-level", "debug") as process:
                self.assertIn("starts", process.stderr.readline())
                time.sleep(0.05)
                process.send_signal(signal.SIGINT)
                self.assertEqual((process.stdout.read(), process.wait()), ("", 130))
                self.assertIn("interrupted", process.stderr.read())

    def test_a_terminal_shows_progress(self):
        screen, terminal = os.openpty()
        with tempfile.NamedTemporaryFile() as file:
            file.write(b"word\n" * 40_000_000)
            file.flush()
            with subprocess.Popen([EXAMPLES / "word_count", file.name], stdout=PIPE, stderr=terminal, env={}) as process:
                os.close(terminal)
                shown = os.read(screen, 200).decode()
                process.kill()
        os.close(screen)
        self.assertRegex(shown, r"records, .*/s, \d+%, \d+:\d\d left")

    def test_reads_what_gzip_and_zstd_wrote(self):
        for tool, suffix in ("gzip", ".gz"), ("zstd", ".zst"):
            with tempfile.NamedTemporaryFile(suffix=suffix) as file:
                subprocess.run([tool], input=b"a b a", stdout=file, check=True)
                self.assertEqual(run("word_count", file.name).stdout, "(a,2)\n(b,1)\n")

    def test_a_closed_pipe_ends_it_quietly(self):
        with start("latest_page_view", "-") as process:
            process.stdout.close()
            print(VIEWS.read_text(), file=process.stdin, flush=True)
            self.assertEqual((process.wait(), process.stderr.read()), (141, ""))


if __name__ == "__main__":
    unittest.main()
