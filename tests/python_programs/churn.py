"""Allocates and frees an array again and again. With NumPy's hugepage advice off, each round faults anew."""
import numpy


class Model:
    def allocate(self):
        self.weights = numpy.ones(5_000_000)  # line: allocate

    def drop(self):
        del self.weights  # line: drop


model = Model()
for _ in range(4):
    model.allocate()
    model.drop()
