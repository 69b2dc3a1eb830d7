"""real_work.py JOB [DUMPS]: steps as a workload around a job. With DUMPS, own_account.c must be preloaded."""
import ctypes
import faulthandler
import signal
import sys


def pandas_job():
    import io
    import numpy
    import pandas

    random = numpy.random.default_rng(0)
    for _ in range(2):
        table = pandas.DataFrame({"key": random.integers(0, 5000, 200_000), "value": random.normal(size=200_000)})
        table["name"] = table["key"].map(lambda key: f"customer {key}")
        totals = table.groupby("name")["value"].agg(["sum", "mean"]).reset_index()
        joined = table.merge(totals, on="name").sort_values("value")
        pandas.read_csv(io.StringIO(joined.head(20_000).to_csv()))
        numpy.linalg.svd(random.normal(size=(300, 300)))


def web_server():
    """A threaded server, and an asyncio client for it."""
    import asyncio
    import http.server
    import json
    import threading
    import zlib

    sessions = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            sessions.append([{"path": self.path, "number": number} for number in range(1000)])
            self.send_response(200)
            self.end_headers()
            self.wfile.write(zlib.compress(json.dumps(sessions[-1]).encode() * 8, 1))

        def log_message(self, *_):
            pass

    async def fetch(address):
        reader, writer = await asyncio.open_connection(*address)
        writer.write(b"GET /page HTTP/1.0\r\n\r\n")
        body = zlib.decompress((await reader.read()).partition(b"\r\n\r\n")[2])
        writer.close()
        return body

    async def browse(address):
        for _ in range(20):
            await asyncio.gather(*(fetch(address) for _ in range(4)))

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        asyncio.run(browse(server.server_address))
        server.shutdown()


def step():
    print("step", flush=True)
    sys.stdin.readline()


if sys.argv[2:]:
    dumps = open(sys.argv[2], "wb")
    faulthandler.register(signal.SIGTRAP, dumps, all_threads=False)
    assert ctypes.CDLL(None).account_for_faults(dumps.fileno()) >= 0
step()
globals()[sys.argv[1]]()
step()
