"""What `bayesprov demo` prints: the joint model against stratified fits, on known truth."""

from typing import Any

import numpy as np
import pandas as pd

from bayesprov import simulate
from bayesprov.cli import printing
from bayesprov.models.provider import ProviderModel
from bayesprov.results.provider.fit import ProviderFit
from bayesprov.studies.stratified import compare_stratified, stratified_effects

_LEVELS = {"hospital": 30, "doctor": 15}
_PATIENTS = 60  # so that a doctor has enough women, and enough men, for a verdict on each
_SHOWN = 3  # doctors at each extreme
_ESTIMATES = ("unshrunken", "stratified", "joint")


def _simulated_visits(seed: int) -> tuple[pd.DataFrame, simulate.VisitsTruth]:
    visits, truth = simulate.visits(
        _LEVELS,
        _PATIENTS,
        sd={"hospital": 0.3, "doctor": 0.4},
        correlation=0.9,
        intercept=-0.6,
        seed=seed,
    )
    return visits.rename(columns={"stratum": "sex", "x1": "severity", "outcome": "admitted"}), truth


def tour(seed: int) -> tuple[ProviderFit, pd.DataFrame]:
    """Print what a fit of patients in doctors in hospitals recovers. Return it and its data."""
    visits, truth = _simulated_visits(seed)
    printing.heading("Is a doctor who is good for women also good for men?")
    printing.say(
        f"Simulated: {len(visits):,} patients of {visits['doctor'].nunique():,} doctors in "
        f"{_LEVELS['hospital']} hospitals. Each provider has one effect on admission for women and "
        "another for men. The first run compiles the sampler, which can take half a minute."
    )
    model = ProviderModel(
        visits, "admitted ~ severity", levels=list(_LEVELS), strata="sex", link="probit"
    )
    fit = model.fit(seed=seed)
    printing.say(fit.convergence_sentence())
    _show_correlations(compare_stratified(fit, seed=seed), truth)
    _show_shrinkage(stratified_effects(fit, seed=seed), truth.effects["doctor"])
    return fit, visits


def _show_correlations(compared: pd.DataFrame, truth: simulate.VisitsTruth) -> None:
    printing.heading("Correlation between a provider's effects for women and for men")
    true = [truth.correlation[level].to_numpy()[0, 1] for level in compared["level"]]
    ends = zip(_figures(compared["lower"]), _figures(compared["upper"]), strict=True)
    figures = {"truth": _figures(true), "joint": _figures(compared["joint"])}
    figures["95% interval"] = list(map(" to ".join, ends))
    figures["stratified"] = _figures(compared["stratified"])
    printing.columns({"level": compared["level"]}, figures)
    printing.say(
        "Stratified is the usual practice: fit women and men apart, then correlate the estimates. "
        f"With {_PATIENTS // 2} patients behind each, noise dilutes the doctors' correlation. "
        "The joint model allows for that noise."
    )


def _show_shrinkage(effects: pd.DataFrame, true: pd.DataFrame) -> None:
    printing.heading("Shrunken estimates: the doctors who look best and worst for women")
    women = effects[effects["stratum"] == "female"].sort_values("unshrunken")
    women = women.assign(truth=women["doctor"].map(true["female"]))
    shown = pd.concat([women.head(_SHOWN), women.tail(_SHOWN)])
    figures = {name: _figures(shown[name], "+") for name in (*_ESTIMATES, "truth")}
    printing.columns({"hospital": shown["hospital"], "doctor": shown["doctor"]}, figures)
    errors = (
        f"{np.sqrt(((women[name] - women['truth']) ** 2).mean()):.2f} {name}" for name in _ESTIMATES
    )
    printing.say(
        "Effects are on the probit scale, and 0 is the hospital's average doctor. Root mean "
        f"squared error over all {len(women):,} doctors: {', '.join(errors)}."
    )


def _figures(values: Any, sign: str = "") -> list[str]:
    return [f"{value:{sign}.2f}" for value in values]
