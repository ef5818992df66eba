"""Composite scores against the average provider's."""

from collections.abc import Iterable

import numpy as np

from bayesprov.arrays import Floats, Integers
from bayesprov.results.composite.weighting import Weighting


def excess_draws(weighting: Weighting, peers: Integers, rate_chunks: Iterable[Floats]) -> Floats:
    """Return draws by providers of the score over the average score, less 1."""
    scored, excess = weighting.scored, []
    members = (peers == np.arange(peers.max() + 1)[:, None]) & scored
    means = (members / members.sum(axis=1, keepdims=True).clip(1)).astype(np.float32)
    for rates in rate_chunks:
        own, usual = (weighting.score_draws(each) for each in (rates, (means @ rates)[:, peers]))
        excess.append(np.divide(own, usual, out=np.ones_like(own), where=scored) - 1)
    return np.vstack(excess)
