"""Looks at running jobs as a user would: in headless Chromium, with promtool, and over plain HTTP.

BUILD names the build folder. If SCREENSHOTS names a folder, pictures of each page go there, light and dark.
"""

import html
import http.client
import json
import os
import re
import socket
import subprocess
import tempfile
import time
import unittest
from contextlib import ExitStack, contextmanager
from pathlib import Path
from subprocess import PIPE

BUILD = Path(os.environ["BUILD"])
SHOP, JOBS = BUILD / "examples/troubled_shop", BUILD / "tests/web_jobs"
AWKWARD = '<img src=x id=injected> "a\\b"\n%FF'
PATIENCE_SECONDS = 60


class Served:
    def __init__(self, process):
        self.process = process
        self.port = int(re.search(r"http://127\.0\.0\.1:(\d+)/", process.stderr.readline())[1])

    def request(self, path, method="GET", **options):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_SECONDS)
        try:
            connection.request(method, path, **options)
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            connection.close()

    def await_job(self, condition=lambda job: True):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not ((job := json.loads(self.request("/job.json")[1])) and condition(job)):
            assert time.monotonic() < deadline, f"the job never got there: {job}"
            time.sleep(0.1)
        return job

    def chromium(self, *flags):
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
            command = ["chromium", "--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking",
                       "--disable-component-update", "--disable-sync", "--disable-quic", f"--user-data-dir={profile}",
                       *["--no-sandbox"] * (os.geteuid() == 0), "--virtual-time-budget=900", "--hide-scrollbars",
                       "--window-size=1280,1100", *flags, f"http://127.0.0.1:{self.port}/"]
            return subprocess.run(command, capture_output=True, text=True, check=True, timeout=PATIENCE_SECONDS).stdout

    def page(self, name):
        if folder := os.environ.get("SCREENSHOTS"):
            for scheme, number in ("dark", 0), ("light", 1):
                self.chromium(f"--screenshot={folder}/{name}-{scheme}.png", f"--blink-settings=preferredColorScheme={number}")
        return self.chromium("--dump-dom")


@contextmanager
def served(program, *arguments):
    command = [program, "--web", "0", "--parallelism", "2", *map(str, arguments)]
    with subprocess.Popen(command, stdin=PIPE, stderr=PIPE, text=True) as process:
        try:
            yield Served(process)
        finally:
            process.kill()


def text_of(page, section):
    return html.unescape(re.sub(r"<[^>]*>", " ", re.search(rf'<section id="{section}".*?</section>', page, re.S)[0]))


def marked(page, label):
    """The names of the graph's operators that carry the label."""
    return [re.search(r'"title">(.*?)<', node)[1] for node in re.findall(r"<button.*?</button>", page) if f">{label}<" in node]


def has_stalled(job):
    return len(job["history"]) > 3 and len({moment["watermark"] for moment in job["history"][-4:]}) == 1


class Page(unittest.TestCase):
    def test_marks_the_slow_map(self):
        with served(SHOP, "--slow") as job:
            job.await_job(lambda job: len(job["history"]) >= 3)
            page = job.page("slow")
        self.assertIn("“check fraud” is the bottleneck", text_of(page, "speed"))
        self.assertEqual(marked(page, "bottleneck"), ["check fraud"])
        self.assertIn("checked (counter)", text_of(page, "subtasks"))

    def test_names_the_quiet_input(self):
        with tempfile.TemporaryDirectory() as folder:
            with served(SHOP, "--quiet", "--checkpoint-dir", folder, "--checkpoint-interval", "1s") as job:
                job.await_job(has_stalled)
                page = job.page("quiet")
        self.assertRegex(text_of(page, "time"), "“tills” holds time back.*It is quiet")
        self.assertEqual(marked(page, "holds time back"), ["tills"])
        self.assertRegex(text_of(page, "checkpoints"), r"\d+ taken")

    def test_draws_many_operators_apart(self):
        with served(JOBS, "--large") as job:
            operators = job.await_job(lambda job: len(job["history"]) >= 3)["operators"]
            page = job.page("large")
        corners = [(float(x), float(y)) for x, y in re.findall(r"<button[^>]*left: ([-\d.]+)px; top: ([-\d.]+)px", page)]
        self.assertGreater(len(operators), 30)
        self.assertEqual(len(corners), len(operators))
        for index, (x, y) in enumerate(corners):
            self.assertTrue(0 <= x <= 1280 - 160)
            self.assertFalse([other for other in corners[:index] if abs(other[0] - x) < 160 and abs(other[1] - y) < 50])

    def test_shows_the_error_and_names_as_text(self):
        with tempfile.TemporaryDirectory() as folder:
            with served(JOBS, "--checkpoint-dir", folder, "--restarts", 9) as job:
                print("<b id=injected>broken</b>", file=job.process.stdin, flush=True)
                job.await_job(lambda job: job["error"])
                self.assertEqual(job.request("/health")[0], 503)
                page = job.page("failed")
        self.assertIn("<b id=injected>broken</b>", text_of(page, "failure"))
        self.assertIn(AWKWARD, text_of(page, "operators"))
        self.assertNotIn('id="injected"', page)


class Server(unittest.TestCase):
    def test_promtool_accepts_the_metrics(self):
        with served(JOBS) as awkward, served(SHOP) as shop:
            awkward.await_job(lambda job: all(each["histograms"] for each in job["operators"][1]["subtasks"]))
            shop.await_job(lambda job: any(each["waits_for_watermark"] and each["watermark"] for each in job["operators"]))
            texts = [job.request("/metrics")[1] for job in (awkward, shop)]
        for text in texts:
            done = subprocess.run(["promtool", "check", "metrics"], input=text, capture_output=True, text=True)
            self.assertEqual((done.returncode, done.stderr), (0, ""))
        self.assertIn(r'subtask="2",name="<img src=x id=injected> \"a\\b\"\n%FF"} 3', texts[0])
        self.assertRegex(texts[0], r'millrace_user_distribution_bucket\{.*le="10"\} 1\n')
        self.assertRegex(texts[1], r'millrace_slowest_input_watermark_seconds\{.*operator="revenue".*source="(tills|web shop)"')

    def test_a_page_that_is_open_learns_of_the_failure_before_the_program_exits(self):
        with served(JOBS) as job:
            job.await_job()
            print("broken", file=job.process.stdin, flush=True)
            time.sleep(0.7)
            self.assertIn("broken", json.loads(job.request("/job.json")[1])["error"])
            self.assertEqual(job.process.wait(), 1)

    def test_refuses_all_but_small_reads_from_known_hosts(self):
        with served(JOBS, "--web-host", "jobs.example") as job:
            job.await_job()
            for host, status in ("localhost:1", 200), ("[::1]:80", 200), ("JOBS.example", 200), ("other.example", 403), ("", 403):
                self.assertEqual(job.request("/health", headers={"Host": host})[0], status, host)
            self.assertEqual(job.request("/health?x=1"), (200, "running\n"))
            self.assertEqual(job.request("/", "HEAD"), (200, ""))
            self.assertEqual(job.request("/../etc")[0], 404)
            self.assertEqual(job.request("/", "DELETE")[0], 405)
            self.assertEqual(job.request("/", "POST", body="x" * 100_000)[0], 413)
            self.assertEqual(job.request("/", headers={"Cookie": "x" * 100_000})[0], 431)
            with self.assertRaises(ConnectionRefusedError):
                socket.create_connection(("127.0.0.2", job.port))

    def test_silent_clients_are_dropped_and_keep_nobody_out(self):
        with served(JOBS) as job, ExitStack() as stack:
            job.await_job()
            clients = [stack.enter_context(socket.create_connection(("127.0.0.1", job.port), PATIENCE_SECONDS)) for _ in range(100)]
            clients[-1].sendall(b"GET / HT")
            self.assertEqual(job.request("/health")[0], 200)
            self.assertEqual(clients[-1].recv(1), b"")

    def test_a_port_in_use_is_one_error(self):
        with served(JOBS) as job:
            done = subprocess.run([JOBS, "--web", str(job.port)], capture_output=True, text=True)
        self.assertEqual(done.returncode, 1)
        self.assertRegex(done.stderr, r"\Aerror: cannot serve .* in use.*\n\Z")

    def test_explain_runs_nothing_and_graphviz_reads_it(self):
        def explain(program, flag):
            return subprocess.run([program, flag], capture_output=True, text=True, check=True, timeout=PATIENCE_SECONDS).stdout

        self.assertRegex(explain(SHOP, "--explain"), r"(?s)\Astage 1, .*check fraud \(map\)")
        drawing = subprocess.run(["dot", "-Tsvg"], input=explain(JOBS, "--explain=dot"), capture_output=True, text=True, check=True)
        self.assertIn(AWKWARD.partition("\n")[0], html.unescape(drawing.stdout))


if __name__ == "__main__":
    unittest.main()
