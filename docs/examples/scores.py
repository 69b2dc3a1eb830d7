"""The program of the README: it scores batches of readings with NumPy."""
import numpy as np
from numpy.typing import NDArray


def normalize(batch: NDArray[np.float64]) -> NDArray[np.float64]:
    scores: NDArray[np.float64] = (batch - batch.mean()) / batch.std()
    return scores


readings = np.random.default_rng(1).random(300_000)
print(max(normalize(readings).max() for _ in range(200)))
