"""Makes and drops functions that differ only in their names, files or lines. Prints how many addresses they had."""
import mmap
import sys
import types

ROUNDS, PAGES = map(int, sys.argv[1:])
BODY = "def touch(memory):\n{}    memory[::4096] = marks\n"
marks = bytes(PAGES)
resident = bytearray(b"x" * PAGES * 4096)
addresses = set()


def run(number, blank_lines):
    memory = mmap.mmap(-1, PAGES * 4096, mmap.MAP_PRIVATE)
    memory.madvise(mmap.MADV_NOHUGEPAGE)
    source = BODY.format("\n" * blank_lines).replace("touch", f"touch_{number // 4:03}")
    code = compile(source, f"made_{number // 2 % 2}.py", "exec").co_consts[0]
    addresses.add(id(code))
    function = types.FunctionType(code, globals())
    # Half of them are called so often that the interpreter gives them a serial number.
    for target in [resident] * (number // 8 % 2 * 200) + [memory]:
        function(target)


for number in range(ROUNDS):
    run(number, number % 2)
print(len(addresses))
