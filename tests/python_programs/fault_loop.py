"""fault_loop.py FRAMES FAULTS LINES: as tests/workloads/fault_loop.c, under that many different Python functions.

With 2 LINES, two lines take turns, so no fault has the frames of the one before.
"""
import marshal
import mmap
import sys
import time

FRAMES, FAULTS, LINES = map(int, sys.argv[1:])
marks = bytes(FAULTS)


def touch_pages():
    with mmap.mmap(-1, FAULTS * mmap.PAGESIZE, mmap.MAP_PRIVATE) as memory:
        memory.madvise(mmap.MADV_NOHUGEPAGE)
        began = time.thread_time_ns()
        if LINES == 1:
            memory[::mmap.PAGESIZE] = marks
        else:
            for at in range(0, len(memory) - mmap.PAGESIZE, 2 * mmap.PAGESIZE):
                memory[at] = 1
                memory[at + mmap.PAGESIZE] = 1
        return (time.thread_time_ns() - began) / FAULTS


def method_that_calls(inner, level):
    """As in a real program, each is a method with a few lines, comes as from a .pyc, and a few share a file."""
    scope = {"inner": inner}
    source = f"class Layer{level}:\n def handle(self):\n  x = [self, 1]\n  y = len(x) + 1\n  return inner() if y else x"
    code = compile(source, f"/srv/application/lib/layers/layer_{level // 2}.py", "exec")
    exec(marshal.loads(marshal.dumps(code)), scope)
    return scope[f"Layer{level}"]().handle


outermost = touch_pages
for level in range(FRAMES - 2):
    outermost = method_that_calls(outermost, level)
print("ready", flush=True)
while sys.stdin.readline():
    print(outermost(), flush=True)
