"""Logarithms of probabilities, for reward terms."""

import numpy as np

from harness.common.arrays import Floats

FLOOR = 1e-8


def safe_log(probabilities: Floats) -> Floats:
    """Finite even for an action that is ruled out, so that no reward is infinite."""
    return np.log(np.maximum(probabilities, np.float32(FLOOR)))


def kl_divergence(p: Floats, q: Floats) -> Floats:
    """KL(p || q) = sum over actions of p * (log p - log q). Shapes: [n, 6] to [n]."""
    return np.asarray(np.einsum("na,na->n", p, safe_log(p) - safe_log(q)), np.float32)
