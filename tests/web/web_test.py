"""Looks at running jobs as a user would: in headless Chromium, with promtool, and over plain HTTP.

BUILD names the build folder. If SCREENSHOTS names a folder, pictures of each page go there, light and dark.
"""

import html
import http.client
import json
import os
import re
import signal
import socket
import subprocess
import tempfile
import time
import unittest
from contextlib import ExitStack, contextmanager
from pathlib import Path
from subprocess import PIPE

from browser import DESKTOP, PATIENCE_SECONDS, PHONE, chromium

BUILD = Path(os.environ["BUILD"])
SHOP, JOBS = BUILD / "examples/troubled_shop", BUILD / "tests/web_jobs"
AWKWARD = '<img src=x id=injected> "a\\b"\n%FF'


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
        """Waits until a job has started, and meets the condition."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not ((job := json.loads(self.request("/job.json")[1])) and job["status"] != "starting" and condition(job)):
            assert time.monotonic() < deadline, f"the job never got there: {job}"
            time.sleep(0.1)
        return job

    def type(self, line):
        print(line, file=self.process.stdin, flush=True)


@contextmanager
def served(program, *arguments, port=0, parallelism=2):
    command = [program, *map(str, ["--web", port, "--parallelism", parallelism, *arguments])]
    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=PIPE, text=True) as process:
        try:
            yield Served(process)
        finally:
            process.kill()


class Page(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.tab = cls.enterClassContext(chromium())

    def open(self, job, size=DESKTOP):
        self.tab.open("about:blank")
        job.await_job()
        self.tab.open(f"http://127.0.0.1:{job.port}/", size)
        self.tab.await_text("#operators", "subtasks")

    def picture(self, name):
        if folder := os.environ.get("SCREENSHOTS"):
            self.tab.save_pictures(Path(folder, name))

    def marked(self, label):
        """The names of the graph's operators that carry the label."""
        nodes = self.tab.of(".node", "[it.firstChild.textContent, it.querySelector('.pill')?.textContent]")
        return [name for name, mark in nodes if mark == label]

    def is_greyed(self):
        return self.tab.of("main", "getComputedStyle(it).filter") == ["grayscale(1)"]

    def await_redraw(self):
        self.tab.evaluate("new Promise((done) => new MutationObserver(done).observe(document.querySelector('#operators'), "
                          "{subtree: true, characterData: true, childList: true}))")

    def test_marks_the_slow_map_and_only_the_queue_into_it(self):
        for parallelism in 2, 16:
            with self.subTest(parallelism), served(SHOP, "--slow", parallelism=parallelism) as job:
                self.open(job)
                self.tab.await_text("#speed", "“check fraud” is the bottleneck")
                self.tab.await_text("#graph:has(.full)", "bottleneck")
                self.picture(f"slow-{parallelism}")
                self.assertEqual(self.marked("bottleneck"), ["check fraud"])
                self.assertLessEqual(set(self.tab.of("#graph g:has(.full)", "it.dataset.from")), {"1"})
                self.assertIn("full queue into the bottleneck", self.tab.text("#legend"))
                self.assertIn("checked (counter)", self.tab.text("#subtasks"))

    def test_names_the_call_that_cures_an_operator_with_one_subtask(self):
        cures = {"slow_map_async": "Raise the capacity in its AsyncOptions", "slow_for_each": "sink_to(f) runs in parallel",
                 "slow_writer": "It needs a faster destination"}
        for name, cure in cures.items():
            with self.subTest(name), served(JOBS, "--job", name) as job:
                self.open(job)
                self.assertNotIn("parallelism", self.tab.await_text("#speed", cure))

    def test_names_the_quiet_input(self):
        with tempfile.TemporaryDirectory() as folder:
            with served(SHOP, "--quiet", "--checkpoint-dir", folder, "--checkpoint-interval", "1s") as job:
                self.open(job)
                self.assertRegex(self.tab.await_text("#time.warn", "“tills” holds time back"), r"It is quiet.*idle_after\(")
                self.picture("quiet")
                self.assertEqual(self.marked("holds time back"), ["tills"])
                self.assertRegex(self.tab.text("#checkpoints"), r"\d+ taken")

    def test_names_the_branch_that_has_stalled_while_another_moves(self):
        with served(JOBS, "--job", "branches") as job:
            self.open(job)
            self.assertIn("advance_when_idle(", self.tab.await_text("#time", "“live” holds time back"))
            self.picture("branches")
            status, text = job.request("/health")
        self.assertEqual(status, 200)
        self.assertRegex(text, r'\Arunning\n(.*\n)*input "live" holds time back.*advance_when_idle')

    def test_names_the_broker_while_it_is_down(self):
        with served(JOBS, "--job", "kafka") as job:
            self.open(job)
            self.tab.await_text("#throughput", "Kafka has 0 more")
            job.type("down")
            self.assertIn("“orders” is in trouble", self.tab.await_text("#speed", "no broker of 127.0.0.1:"))
            self.assertNotIn("Kafka has", self.tab.text("#throughput"))
            self.picture("broker-down")
            self.assertEqual(self.tab.text("#status"), "degraded")
            self.assertEqual(self.marked("in trouble"), ["orders"])
            status, text = job.request("/health")
            self.assertEqual(status, 503)
            self.assertRegex(text, r'\Adegraded\noperator "orders": .*broker')
            self.assertRegex(job.request("/metrics")[1], r'millrace_trouble_info\{.*operator="orders".*cause=".*broker')
            job.type("up")
            self.tab.await_text("#status", "running")

    def test_draws_many_operators_apart(self):
        with served(JOBS, "--job", "large") as job:
            self.open(job)
            self.picture("large")
            operators = job.await_job()["operators"]
            corners = self.tab.of(".node", "[it.offsetLeft, it.offsetTop]")
        self.assertGreater(len(operators), 30)
        self.assertEqual(len(corners), len(operators))
        for index, (x, y) in enumerate(corners):
            self.assertTrue(0 <= x <= 1280 - 160)
            self.assertFalse([other for other in corners[:index] if abs(other[0] - x) < 160 and abs(other[1] - y) < 50])

    def test_shows_why_a_job_waits_to_restart_and_all_names_as_text(self):
        with tempfile.TemporaryDirectory() as folder, served(JOBS, "--checkpoint-dir", folder, "--restarts", 9) as job:
            self.open(job)
            job.type("<b id=injected>broken</b>")
            self.tab.await_text("#status", "restarting")
            self.picture("restarting")
            self.assertRegex(self.tab.text("#speed"), r"waits to restart\s+It tries again in [\d.]+ min")
            self.assertIn("<b id=injected>broken</b>", self.tab.text("#failure"))
            self.assertIn(AWKWARD, self.tab.of("#operators button", "it.textContent"))
            self.assertEqual(self.tab.of("#injected", "it.id"), [])
            status, text = job.request("/health")
        self.assertEqual(status, 503)
        self.assertRegex(text, r"(?s)\Arestarting\n.*broken")

    def test_says_while_the_program_is_frozen_or_dead_and_recovers(self):
        def await_status(status, is_greyed):
            self.tab.await_text("#status", status)
            self.assertEqual(self.is_greyed(), is_greyed)
            self.assertEqual("does not answer" in self.tab.text("#offline"), is_greyed)

        with served(SHOP) as job:
            self.open(job)
            job.process.send_signal(signal.SIGSTOP)
            await_status("disconnected since", True)
            self.picture("frozen")
            job.process.send_signal(signal.SIGCONT)
            await_status("running", False)
            job.process.kill()
            await_status("disconnected since", True)
        with served(JOBS, "--job", "lines", port=job.port):
            await_status("running", False)
            self.assertEqual(self.tab.text("#name"), "lines")

    def test_an_earlier_result_gives_way_to_a_run_that_fails_at_once(self):
        with served(JOBS, "--job", "lines") as job:
            self.open(job)
            job.process.stdin.close()
            self.assertEqual(job.process.wait(), 0)
        self.assertNotIn("finished", self.tab.await_text("#status", "disconnected"))
        # The program waits for the page only briefly, which a browser on a loaded machine may miss.
        deadline = time.monotonic() + PATIENCE_SECONDS
        while "/dev/null/missing" not in self.tab.text("#failure"):
            self.assertLess(time.monotonic(), deadline)
            with served(JOBS, "--job", "refused", port=job.port) as again:
                self.assertEqual(again.process.wait(), 1)
        self.picture("refused")
        self.assertEqual(self.tab.text("#figures"), "")
        self.assertNotIn("finished", self.tab.text("body"))

    def test_a_redraw_interrupts_nothing(self):
        with served(SHOP) as job:
            self.open(job)
            self.tab.of(".node[data-index='2']", "it.focus()")
            space = {"key": " ", "code": "Space", "windowsVirtualKeyCode": 32}
            self.tab.call("Input.dispatchKeyEvent", type="keyDown", **space)
            self.await_redraw()
            self.tab.call("Input.dispatchKeyEvent", type="keyUp", **space)
            self.tab.await_text("#subtasks h2", "“check fraud”")

            mouse = self.tab.press("#operators tr[data-index='3'] [data-key='out']")
            self.await_redraw()
            self.tab.release(mouse)
            self.tab.await_text("#subtasks h2", "“tills”")

            selected = self.tab.of("#throughput", "(getSelection().selectAllChildren(it), `${getSelection()}`)")[0]
            self.assertIn("records a second", selected)
            self.await_redraw()
            self.assertTrue(self.tab.evaluate("`${getSelection()}`").startswith(selected.partition(" read")[0]))

    def test_on_a_phone_a_table_scrolls_and_its_names_stay(self):
        with served(SHOP) as job:
            self.open(job, PHONE)
            left = "it.getBoundingClientRect().left"
            names = self.tab.of("#operators td:first-child", left)
            self.tab.of("#operators .scroll", "(it.scrollLeft = 150, window.swiped = it, 0)")
            self.await_redraw()
            self.picture("phone")
            self.assertEqual(self.tab.of("#operators .scroll", "[it === window.swiped, it.scrollLeft]"), [[True, 150]])
            self.assertEqual(self.tab.of("#operators td:first-child", left), names)
            self.assertEqual(self.tab.of("html", "it.scrollWidth"), [PHONE[0]])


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
            job.type("broken")
            time.sleep(0.7)
            self.assertIn("broken", json.loads(job.request("/job.json")[1])["error"])
            self.assertEqual(job.process.wait(), 1)

    def test_a_job_that_is_refused_replaces_the_one_before(self):
        with served(JOBS, "--job", "refused_later") as job:
            self.assertEqual(job.await_job(lambda job: job["name"] == "refused")["status"], "failed")
            status, text = job.request("/health")
        self.assertEqual(status, 503)
        self.assertRegex(text, r"\Afailed\n.*/dev/null/missing")

    def test_health_names_an_operator_that_is_stuck(self):
        with served(JOBS, "--job", "slow_writer") as job:
            job.await_job(lambda job: job["bottleneck_is_stuck"])
            deadline = time.monotonic() + PATIENCE_SECONDS
            while 'operator "print" has been on one batch' not in job.request("/health")[1]:
                self.assertLess(time.monotonic(), deadline)
                time.sleep(0.1)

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
