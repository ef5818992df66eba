"""The observed variables of the PyMC model."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayesprov.arrays import Integers
from bayesprov.data.design import Design
from bayesprov.families.family import Family


def add_outcome(design: Design, predictor: Any, dispersion: Any) -> None:
    """Observe `outcome` on published rows, and `suppressed` on censored ones.

    Among several families, each variable's name ends in that of its family.
    """
    model = pm.modelcontext(None)
    kinds = {family.name: family for family in design.families}
    for kind, family in kinds.items():
        ending = f"_{kind}" if len(kinds) > 1 else ""
        own = np.array([each.name == kind for each in design.families])[design.stratum]
        own &= ((design.trials > 0) | family.has_cases) & (not family.is_exact)
        if len(rows := np.flatnonzero(own & design.censored)):
            model.add_coord(f"suppressed_row{ending}", rows)
            mass = _range_mass(design, family, rows, predictor)
            # Each hidden count is observed to lie in its range: a yes that has the range's mass.
            pm.CustomDist(
                f"suppressed{ending}",
                mass,
                dist=lambda mass, size: pm.Bernoulli.dist(pt.exp(pt.minimum(mass, 0)), size=size),
                logp=lambda inside, mass: pt.switch(inside, mass, pt.log1mexp(mass)),
                observed=np.ones(len(rows), np.int64),
                dims=f"suppressed_row{ending}",
            )
        if len(rows := np.flatnonzero(own & ~design.censored)):
            model.add_coord(f"row{ending}", rows)
            observed = design.observed.take(rows)
            part = predictor if len(rows) == len(own) else predictor[rows]
            distribution, arguments = family.pymc_distribution(observed, part, dispersion)
            values = observed.outcome.astype(np.int64 if family.is_count else float)
            distribution(f"outcome{ending}", **arguments, observed=values, dims=f"row{ending}")


def _range_mass(design: Design, family: Family, rows: Integers, predictor: Any) -> Any:
    """Return the log of each range's mass, summed over its counts, which is exact in both tails."""
    widths = (design.outcome_upper - design.outcome + 1)[rows].astype(np.int64)
    masses = pt.zeros(len(rows))
    # Ranges of like width share a rectangle, so that one wide range does not pad all the others.
    size_class = np.ceil(np.log(widths) / np.log(16))
    for chosen in (np.flatnonzero(size_class == each) for each in np.unique(size_class)):
        observed = design.observed.take(np.s_[rows[chosen], None])
        steps = observed.outcome + np.arange(widths[chosen].max())
        part = predictor[rows[chosen]][:, None]
        distribution, arguments = family.pymc_distribution(observed, part, None)
        counts = np.minimum(steps, observed.outcome_upper).astype(np.int64)
        logs = pm.logp(distribution.dist(**arguments), counts)
        beyond = np.where(steps > observed.outcome_upper, -np.inf, 0.0)
        masses = masses[chosen].set(pt.logsumexp(logs + beyond, axis=1))
    return masses
