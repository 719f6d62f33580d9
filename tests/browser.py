"""Headless Chromium, driven through its debugging pipe. It can resolve no host."""

import base64
import contextlib
import itertools
import json
import os
import subprocess

from ci.lab.extras import PACKAGES
from tests.harness import wait_until


class Browser:
    def __init__(self, process):
        self._process = process
        self._numbers = itertools.count()
        self._tab = {}
        target = self._call("Target.createTarget", url="about:blank")
        self._tab = self._call("Target.attachToTarget", flatten=True, **target)

    def _call(self, method, **params):
        number = next(self._numbers)
        self._process.stdin.write(json.dumps({"id": number, "method": method, "params": params, **self._tab}) + "\0")
        self._process.stdin.flush()
        while True:
            message = json.loads(
                "".join(itertools.takewhile("\0".__ne__, iter(lambda: self._process.stdout.read(1), "")))
            )
            if message.get("id") == number:
                return message["result"]

    def open(self, file):
        self._call("Page.navigate", url=file.as_uri())
        wait_until(lambda: self.value("location.protocol + document.readyState") == "file:complete")

    def value(self, expression):
        return self._call("Runtime.evaluate", expression=expression, returnByValue=True)["result"].get("value")

    def visible(self, selector):
        """The text of each element that is shown."""
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.value(f"{found}.filter(it => it.checkVisibility()).map(it => it.innerText)")

    def type(self, selector, text):
        self.value(f"document.querySelector({json.dumps(selector)}).select()")
        self._call("Input.insertText", text=text)

    def picture(self):
        return base64.b64decode(self._call("Page.captureScreenshot", captureBeyondViewport=True)["data"])


@contextlib.contextmanager
def browser(folder):
    flags = ["--headless", "--remote-debugging-pipe", f"--user-data-dir={folder}", "--window-size=1100,700"]
    flags += ["--hide-scrollbars"]
    flags += ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server"]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)  # It does not start as root otherwise.
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", PACKAGES["chromium"], *flags]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Browser(process)
        finally:
            process.terminate()
