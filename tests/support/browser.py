"""Headless Chromium, driven through its DevTools pipe. It can resolve no host name."""
import base64
import json
import select
import subprocess

from support.paths import TIMEOUT


class Browser:
    """`requests` lists every URL that the page asked for, and `errors` all that it logged or threw."""

    def __init__(self, folder, size=(1400, 1000)):
        command = ["chromium", "--headless", "--no-sandbox", "--disable-gpu", "--remote-debugging-pipe",
                   "--no-first-run", "--disable-background-networking", "--disable-component-update",
                   "--disable-dev-shm-usage", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND",
                   f"--user-data-dir={folder / 'chromium'}", f"--window-size={size[0]},{size[1]}", "about:blank"]
        self._process = subprocess.Popen(["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", *command],
                                         stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        self._unread, self._last_id, self._session, self._loaded = b"", 0, {}, False
        self.requests, self.errors = [], []

    def __enter__(self):
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self._session = {"sessionId": self.call("Target.attachToTarget", targetId=target, flatten=True)["sessionId"]}
        for domain in ("Page", "Runtime", "Network", "Log"):
            self.call(f"{domain}.enable")
        return self

    def __exit__(self, *_):
        self._process.communicate(timeout=TIMEOUT)

    def _receive(self):
        while b"\0" not in self._unread:
            assert select.select([self._process.stdout], [], [], TIMEOUT)[0], "timed out waiting for Chromium"
            chunk = self._process.stdout.read(1 << 20)
            assert chunk, "Chromium has ended"
            self._unread += chunk
        text, self._unread = self._unread.split(b"\0", 1)
        message = json.loads(text)
        event = message.get("method")
        self._loaded |= event == "Page.loadEventFired"
        if event == "Network.requestWillBeSent":
            self.requests.append(message["params"]["request"]["url"])
        elif event in ("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded"):
            self.errors.append(message["params"])
        return message

    def call(self, method, **parameters):
        self._last_id += 1
        request = {"id": self._last_id, "method": method, "params": parameters, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        while (message := self._receive()).get("id") != self._last_id:
            continue
        assert "error" not in message, message
        return message["result"]

    def _load(self, url):
        self.requests, self.errors, self._loaded = [], [], False
        self.call("Page.navigate", url=url)
        while not self._loaded:
            self._receive()

    def open(self, path, fragment=""):
        """Loads it afresh, even if only the fragment differs."""
        self._load("about:blank")
        self._load(path.as_uri() + fragment)

    def emulate(self, width=1400, height=1000, scheme="light"):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])

    def screenshot(self):
        """The window, as a PNG file's bytes."""
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])

    def evaluate(self, expression):
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def texts(self, selector):
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].map(node => node.textContent)")

    def locate(self, selector, text=None):
        """Scrolls to the first such element, and returns its rectangle."""
        return self.evaluate(f"""{{
            const text = {json.dumps(text)};
            const found = [...document.querySelectorAll({json.dumps(selector)})]
                .find(node => text === null || node.textContent === text);
            found.scrollIntoView({{block: "center"}});
            found.getBoundingClientRect().toJSON();
        }}""")

    def click(self, selector, text=None):
        box = self.locate(selector, text)
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, x=box["x"] + box["width"] / 2,
                      y=box["y"] + box["height"] / 2, button="left", clickCount=1)

    def drag(self, selector, start, end):
        """From one share of the element's width to another."""
        box = self.locate(selector)
        for kind, share in (("mousePressed", start), ("mouseMoved", end), ("mouseReleased", end)):
            self.call("Input.dispatchMouseEvent", type=kind, x=box["x"] + box["width"] * share,
                      y=box["y"] + box["height"] / 2, button="left", buttons=1, clickCount=1)

    def press(self, *keys):
        for key in keys:
            for kind in ("keyDown", "keyUp"):
                self.call("Input.dispatchKeyEvent", type=kind, key=key, code=key,
                          windowsVirtualKeyCode={"Tab": 9, "Enter": 13}.get(key, 0))

    def type(self, text):
        self.call("Input.insertText", text=text)
