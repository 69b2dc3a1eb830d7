"""heap.py HOW MIB ROUNDS"""
import gc
import os
import sys


def objects(mebibytes, rounds):
    for _ in range(rounds):
        rows = [bytes(400) for _ in range(mebibytes * 2400)]
        del rows


def keep(mebibytes, rounds):
    return [bytes(400) for _ in range(mebibytes * rounds * 2400)]


def one_array(mebibytes, rounds):
    import numpy
    return numpy.ones(mebibytes * rounds << 17)


def arrays(mebibytes, rounds, in_place=False):
    import numpy
    values = numpy.ones(mebibytes << 17)
    for _ in range(rounds):
        if in_place:
            numpy.multiply(values, values, out=values)
        else:
            (values * values + values * values).sum()


def workers(mebibytes, rounds, frozen=False):
    rows = [[number] for number in range(mebibytes * 10000)]
    if frozen:
        gc.freeze()
    for _ in range(rounds):
        if os.fork() == 0:
            gc.collect()
            os._exit(0)
        os.wait()
    return rows


WAYS = {"objects": objects, "keep": keep, "one-array": one_array,
        "arrays": arrays, "in-place": lambda *sizes: arrays(*sizes, in_place=True),
        "workers": workers, "frozen": lambda *sizes: workers(*sizes, frozen=True)}
WAYS[sys.argv[1]](int(sys.argv[2]), int(sys.argv[3]))
