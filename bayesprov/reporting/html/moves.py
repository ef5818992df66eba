"""What moved each cell of a composite, packed so that a page unpacks one provider's at a time."""

import base64
import zlib
from typing import Any

import numpy as np

from bayesprov.arrays import Integers
from bayesprov.formats import Decimals

_SHOWN, _PARTLY_HIDDEN, _HIDDEN = range(3)
_LARGEST = 2**31 - 1


def moves_of(view: Any, writes: dict[Any, Decimals], providers: Integers) -> dict[str, Any]:
    """Return some providers' `explanations`, to one more decimal than their estimates.

    Each provider's is deflated 32-bit integers, with a row for each indicator: how much of it is
    hidden, its start, the move by each indicator, and the move by each of the other `periods`.
    """
    found, count = view.explanations(), len(view.strata)
    start, mean, evidence = (
        found[name].to_numpy()[providers] for name in ("start", "mean", "evidence")
    )
    evidence = evidence.reshape(len(providers), count, -1, count)
    now, own = view.periods.get_loc(view.period) if len(view.periods) else 0, np.arange(count)
    state = np.where(np.isnan(start), _HIDDEN, np.isnan(evidence).any(axis=(2, 3)))
    evidence = np.nan_to_num(evidence, copy=False)
    # Hidden moves join the population's, from which nobody can part them.
    evidence[:, own, now, own] += np.nan_to_num(mean - start - evidence.sum(axis=(2, 3)))
    others = np.delete(evidence.sum(axis=3), now, axis=2)
    steps = np.array([write.scale * 10.0**write.places for write in writes.values()])[:, None]

    def packed(row: int) -> str:
        moves = 10 * steps * np.hstack([evidence[row, :, now], others[row]])
        values = np.c_[state[row], steps[:, 0] * np.nan_to_num(start[row]), moves]
        whole = values.round().clip(-_LARGEST, _LARGEST).astype("<i4")
        return base64.b64encode(zlib.compress(whole.tobytes(), 1)).decode("ascii")

    return {
        "formats": [vars(write) for write in writes.values()],
        "periods": [str(period) for period in view.periods if period != view.period],
        "packed": [packed(row) for row in range(len(providers))],
    }
