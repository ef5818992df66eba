"""The vectorised log-CDFs as a PyTensor operation.

PyMC's own probit reaches minus infinity at a linear predictor of 9. This stays finite in both
tails, and gives value and slope in one pass.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numba
import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType, grad_undefined
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op
from pytensor.link.numba.dispatch.basic import register_funcify_default_op_cache_key

from bayesprov.arrays import Floats
from bayesprov.compiling.cache import source_digest
from bayesprov.families.kernels import LINK_CODES, PROBIT, evaluate_terms


class WeightedLogCdf(Op):
    """Return abs(weight) log F(sign(weight) x) and its slope in x, where F is the inverse link."""

    __props__ = ("link",)
    gufunc_signature = "(n),(n)->(n),(n)"

    def __init__(self, link: str) -> None:
        self.link = LINK_CODES[link]

    def make_node(self, weight: Any, predictor: Any) -> Apply:
        weight, predictor = pt.cast(weight, "float64"), pt.cast(predictor, "float64")
        return Apply(self, [weight, predictor], [predictor.type(), predictor.type()])

    def perform(self, node: Apply, inputs: Sequence[Floats], outputs: list[list[Any]]) -> None:
        outputs[0][0], outputs[1][0] = _evaluator(self.link)(*inputs)

    def infer_shape(self, *arguments: Any) -> list[Any]:
        predictor_shape = arguments[-1][1]
        return [predictor_shape, predictor_shape]

    def pullback(
        self, inputs: Sequence[Any], outputs: Sequence[Any], cotangents: Sequence[Any]
    ) -> list[Any]:
        (weight, predictor), slope = inputs, outputs[1]
        unit_slope = slope / pt.switch(pt.eq(weight, 0), 1.0, pt.abs(weight))
        bend = unit_slope + predictor if self.link == PROBIT else pt.sign(weight) - unit_slope
        pulls = [
            cotangent * derivative
            for cotangent, derivative in zip(cotangents, (slope, -slope * bend), strict=True)
            if not isinstance(cotangent.type, DisconnectedType)
        ]
        return [grad_undefined(self, 0, weight), sum(pulls)]


def _evaluator(link: int) -> Callable[[Floats, Floats], tuple[Floats, Floats]]:
    def evaluate(weight: Floats, predictor: Floats) -> tuple[Floats, Floats]:
        if len(weight) != len(predictor):
            raise ValueError("The outcome and the linear predictor differ in length.")
        value, slope = predictor.copy(), np.empty(len(predictor))
        evaluate_terms(link, np.ascontiguousarray(weight), value, slope)
        return value, slope

    return evaluate


@register_funcify_default_op_cache_key(WeightedLogCdf)
def _compile(op: WeightedLogCdf, **_: Any) -> tuple[Any, int]:
    return numba.njit(_evaluator(op.link)), int(source_digest(Path(__file__)), 16)


def weighted_log_cdf(link: str, weight: Any, predictor: Any) -> Any:
    """Apply the operation to tensors of any shapes that broadcast."""
    weight, predictor = pt.broadcast_arrays(weight, predictor)
    value, _ = WeightedLogCdf(link)(weight.ravel(), predictor.ravel())
    return value.reshape(predictor.shape)
