"""The daemon's socket, without faultctl."""
import contextlib
import json
import os
import socket

from support import paths


def request(method, more=False, interface="io.faultd", **parameters):
    return json.dumps({"method": f"{interface}.{method}", "parameters": parameters, "more": more}).encode() + b"\0"


def reply(client):
    """The next message, or None if the daemon hung up."""
    data = b""
    with contextlib.suppress(ConnectionResetError):
        while b"\0" not in data and (chunk := client.recv(1 << 16)):
            data += chunk
    return json.loads(data.partition(b"\0")[0]) if data else None


def send_what_fits(client, data):
    client.settimeout(0.2)
    with contextlib.suppress(TimeoutError, ConnectionError):
        client.sendall(data)
    client.settimeout(paths.TIMEOUT)


def connect(daemon, uid=0):
    """The kernel notes the effective user when a socket connects."""
    client = socket.socket(socket.AF_UNIX)
    os.seteuid(uid)
    try:
        client.connect(str(daemon.socket))
    finally:
        os.seteuid(0)
    client.settimeout(paths.TIMEOUT)
    return client


def messages(client):
    """Each message, until the daemon hangs up."""
    data = b""
    while chunk := client.recv(1 << 16):
        *whole, data = (data + chunk).split(b"\0")
        yield from map(json.loads, whole)
