"""Drives one tab of headless Chromium by the DevTools protocol, over a pair of pipes."""

import base64
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

PATIENCE_SECONDS = 60
DESKTOP, PHONE = (1280, 1100), (390, 800)


class Tab:
    def __init__(self, commands: IO[bytes], replies: IO[bytes]) -> None:
        self.commands, self.replies = commands, replies
        self.sent = 0
        self.session: dict[str, str] = {}
        self.exceptions: list[Any] = []
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self.session = self.call("Target.attachToTarget", targetId=target, flatten=True)
        self.call("Runtime.enable")

    def receive(self) -> Any:
        message = bytearray()
        while (byte := self.replies.read(1)) != b"\0":
            assert byte, "Chromium has exited"
            message += byte
        return json.loads(message)

    def call(self, method: str, **params: Any) -> Any:
        self.sent += 1
        command = {"id": self.sent, "method": method, "params": params, **self.session}
        self.commands.write(json.dumps(command).encode() + b"\0")
        self.commands.flush()
        while (reply := self.receive()).get("id") != self.sent:
            if reply.get("method") == "Runtime.exceptionThrown":
                self.exceptions.append(reply["params"])
        assert "error" not in reply, reply
        return reply["result"]

    def open(self, url: str, size: tuple[int, int] = DESKTOP) -> None:
        self.call("Emulation.setDeviceMetricsOverride", width=size[0], height=size[1], deviceScaleFactor=1,
                  mobile=size == PHONE)
        self.call("Page.navigate", url=url)

    def evaluate(self, script: str) -> Any:
        reply = self.call("Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in reply, reply
        assert not self.exceptions, f"the page has thrown: {self.exceptions}"
        return reply["result"].get("value")

    def of(self, selector: str, script: str) -> Any:
        """The value of `script` for each element, which it knows as `it`."""
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].map((it) => {script})")

    def text(self, selector: str) -> str:
        """What a reader can see of those elements."""
        return "\n".join(self.of(selector, "it.checkVisibility() ? it.innerText : ''"))

    def await_text(self, selector: str, wanted: str) -> str:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while wanted not in (text := self.text(selector)):
            assert time.monotonic() < deadline, f"{selector} never showed {wanted!r}, but {text!r}"
            time.sleep(0.1)
        return text

    def press(self, selector: str) -> dict[str, Any]:
        """Holds the mouse button down on the element. Give the result to release()."""
        box = self.of(selector, "(it.scrollIntoView({block: 'center'}), it.getBoundingClientRect().toJSON())")[0]
        mouse = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2, "button": "left", "clickCount": 1}
        self.call("Input.dispatchMouseEvent", type="mousePressed", **mouse)
        return mouse

    def release(self, mouse: dict[str, Any]) -> None:
        self.call("Input.dispatchMouseEvent", type="mouseReleased", **mouse)

    def save_pictures(self, stem: Path) -> None:
        for scheme in "dark", "light":
            self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
            picture = self.call("Page.captureScreenshot", captureBeyondViewport=True)["data"]
            Path(f"{stem}-{scheme}.png").write_bytes(base64.b64decode(picture))


@contextmanager
def chromium() -> Iterator[Tab]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        # Chromium reads commands from descriptor 3, and writes replies to 4.
        command = ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", "--remote-debugging-pipe",
                   "--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking",
                   "--disable-component-update", "--disable-sync", "--disable-quic", "--hide-scrollbars",
                   f"--user-data-dir={profile}", *["--no-sandbox"] * (os.geteuid() == 0)]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            assert process.stdin and process.stdout
            try:
                yield Tab(process.stdin, process.stdout)
            finally:
                process.terminate()
