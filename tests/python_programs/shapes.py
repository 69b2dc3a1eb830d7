"""Faults under many shapes of stack. It steps as a workload, and then prints Python's own account of each stack."""
import asyncio
import ctypes
import gc
import json
import mmap
import os
import sys
import threading
import types

PAGES = 100
SIZE = PAGES * mmap.PAGESIZE
stacks = {}
kept = []


def qualified_name(frame):
    """Before 3.11 only the function knows it."""
    if hasattr(frame.f_code, "co_qualname"):
        return frame.f_code.co_qualname
    functions = [item for item in gc.get_referrers(frame.f_code) if isinstance(item, types.FunctionType)]
    return functions[0].__qualname__ if functions else frame.f_code.co_name


def note(shape):
    frame, stack = sys._getframe(1), []
    while frame:
        stack.append([qualified_name(frame), f"{frame.f_code.co_filename}:{frame.f_lineno}"])
        frame = frame.f_back
    stacks[shape] = stack


def fresh():
    memory = mmap.mmap(-1, SIZE, mmap.MAP_PRIVATE)
    memory.madvise(mmap.MADV_NOHUGEPAGE)
    kept.append(memory)
    return ctypes.addressof(ctypes.c_char.from_buffer(memory))


def touch(shape):
    """ctypes releases the GIL."""
    return ctypes.memset(fresh(), 1, SIZE), note(shape)


class Cache:
    """Its methods are called in several ways."""

    def __init__(self, shape=None):
        if shape:
            touch(shape)

    def fill(self):
        def nested():
            touch("nested")
        nested()

    @property
    def size(self):
        return touch("property")

    class Inner:
        @staticmethod
        def größe_測る():
            touch("unicode")


def numbers():
    yield 1
    yield touch("generator")


def delegate():
    yield from numbers()


async def fetch():
    await asyncio.sleep(0)
    touch("coroutine")


async def serve():
    await fetch()


def compare(_a, _b):
    touch("callback")
    return 0


def sort_in_c():
    callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, callback)


def foreign_thread(_):
    touch("foreign thread")


def start_thread_in_c():
    libc, thread = ctypes.CDLL(None), ctypes.c_ulong()
    callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(foreign_thread)
    libc.pthread_create(ctypes.byref(thread), None, callback, None)
    libc.pthread_join(thread, None)


def beside_a_busy_thread():
    worker = threading.Thread(target=touch, args=["thread"])
    worker.start()
    while worker.is_alive():
        pass


def recurse(depth):
    return recurse(depth - 1) if depth else touch("deep")


def in_the_kernel():
    with open("/dev/zero", "rb", buffering=0) as zeros:
        return zeros.readinto((ctypes.c_char * SIZE).from_address(fresh())), note("kernel")


def in_a_child():
    reader, writer = os.pipe()
    if os.fork() == 0:
        touch("child")
        os.write(writer, json.dumps(stacks["child"]).encode())
        os._exit(0)
    os.wait()
    stacks["child"] = json.loads(os.read(reader, 65536))


def main():
    print("ready", flush=True)
    sys.stdin.readline()
    touch("plain")
    Cache().fill()
    for turn in range(100):  # until the interpreter has specialized the call
        Cache("constructor" if turn == 99 else None)
    assert Cache().size
    Cache.Inner.größe_測る()
    list(delegate())
    asyncio.run(serve())
    sort_in_c()
    sorted([0], key=lambda _: touch("lambda"))
    start_thread_in_c()
    beside_a_busy_thread()
    recurse(200)
    in_the_kernel()
    in_a_child()
    print(json.dumps(stacks))


main()
