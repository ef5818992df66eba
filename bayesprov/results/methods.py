"""The Methods paragraph of a paper, from the facts that a fit records."""

from collections.abc import Sequence
from typing import Any

from bayesprov import __version__
from bayesprov.columns.values import several
from bayesprov.families.family import Family
from bayesprov.results.about import About, LevelFacts
from bayesprov.sampling.convergence import HIGHEST_R_HAT, LEAST_ESS

_REFERENCES = {
    "patients": "the level of care at which all expected results add up to the actual ones",
    "provider": "a typical {noun}, whose effect is zero, with large and small ones counting alike",
    "average": "the average {noun}, which has the mean result on each indicator",
    "expected": "the expected values in the data, taken at face value",
}


def reference_text(
    about: About, level: str, reference: str | None = None, within: Any = None
) -> str:
    """Say what a level's providers are compared with, by default under the fit's own reference."""
    usual = "average" if about.model == "CompositeModel" else about.reference
    chosen = reference or usual
    if chosen == "provider" and about.level(level).fixed:
        chosen = "patients"  # fixed effects have no typical one
    text, noun = _REFERENCES[chosen].format(noun=about.noun(level)), about.noun(level)
    if within is not None and chosen != "expected":
        text += f", among those with the same {' and '.join(several(within))}"
    if chosen == "patients" and all(each.is_count or each.has_cases for each in about.families):
        text += f", so that a large {noun} counts for more than a small one"
    return text


def model_text(about: About) -> str:
    """Describe the outcome's distribution and the effects."""
    roles, families = about.roles, list(dict.fromkeys(about.families))
    if about.model == "CompositeModel":
        kinds = "; ".join(f"{about.families.count(each)} {_family_text(each)}" for each in families)
        text = f"The indicators ({kinds}) were fitted jointly, after Shwartz et al. (2012)."
    else:
        text = (
            f"The outcome “{about.outcome}” was modelled as {_family_text(families[0])}, by the "
            f"formula {about.formula}."
        )
    for column in filter(None, [roles.expected, roles.expected_events, roles.exposure]):
        text += f" The values in “{column}” entered as an offset."
    if roles.shrunken:
        text += " Estimates that their publisher had shrunken were first unshrunken."
    return " ".join([text, *(_effect_text(about, level) for level in about.effect_terms)])


def _family_text(family: Family) -> str:
    if family.is_exact:
        return "taken as exact"
    name = family.name.replace("_", " ").replace("poisson", "Poisson")
    name = "normal with a known error" if not family.is_count and not family.has_cases else name
    against = f" against {family.size}" * (family.is_count and not family.has_cases)
    return f"{name}{against} with the {family.link} link"


def _effect_text(about: About, level: LevelFacts) -> str:
    text = f"Each {about.noun(level.name)} ({level.size:,} in all)"
    if level.within:
        text += f", nested in its {about.noun(level.within)},"
    text += ", crossed with the other levels," * level.crossed
    text += " had a fixed effect, not shrunken" if level.fixed else " had a normal random effect"
    if about.strata > 1:
        text += f" for each “{about.roles.strata}”"
        text += ", and these were correlated" * (not level.fixed)
    if traits := [*level.trait_terms, *level.traits]:
        text += f", around a target set by {', '.join(traits)}"
    if about.times and not level.fixed:
        text += f". Effects drifted over the {len(about.times)} periods as a first-order "
        text += "autoregression, and each period had its own intercepts"
    return f"{text}."


def methods(
    fit: Any,
    *,
    notes: Sequence[str] | None = None,
    reference: str | None = None,
    within: Any = None,
) -> str:
    """Return the model, priors, reference, sampler, convergence, exclusions and versions.

    A report passes the `notes` that it may show, and the `reference` and `within` that it uses.
    """
    about, notes = fit.about, fit.notes if notes is None else notes
    said = [model_text(about)]
    if about.priors:
        priors = "; ".join(f"{name}: {prior}" for name, prior in about.priors.items())
        said.append(f"The priors, by parameter, were as follows: {priors}.")
    if about.discharges is None:
        said.append(
            f"The reference was {reference_text(about, about.levels[0], reference, within)}. A "
            "provider was called better or worse where its whole interval lay on that side of it."
        )
    said += ["Estimates are posterior means, with equal-tailed 95% intervals.", _sampling_text(fit)]
    said += [f"The fit used {about.rows:,} rows.", *(n[:1].upper() + n[1:] for n in notes)]
    if not any("left out" in note.lower() for note in notes):
        said.append("The model left out no row of the table that it was given.")
    release = fit.idata.attrs.get("bayesprov_version", __version__)
    libraries = ", ".join(f"{name} {number}" for name, number in about.libraries.items())
    said.append(f"The software was bayesprov {release}{f' ({libraries})' * bool(libraries)}.")
    return " ".join(said)


def _sampling_text(fit: Any) -> str:
    about, sizes = fit.about, fit.idata["population"].sizes
    draws, figures = f"{sizes['chain']} chains of {sizes['draw']:,} draws", about.diagnosis
    if about.discharges is not None and about.discharges.solution and not figures.problems:
        return (
            f"There were {sizes['chain'] * sizes['draw']:,} independent draws from a Bayesian "
            f"bootstrap of the estimating equations over patients (seed {about.seed})."
        )
    if about.discharges is not None and about.discharges.solution:
        how = "a Bayesian bootstrap"
    elif about.sampler == "nuts":
        how = "the No-U-Turn Sampler after warm-up"
    else:
        how = "bayesprov's Metropolis-within-Gibbs sampler after warm-up"
    text = f"There were {draws} from {how} (seed {about.seed})."
    if figures.problems:
        return f"{text} THE FIT DID NOT CONVERGE: {'; '.join(figures.problems)}."
    least = int(min(figures.ess_bulk, figures.ess_tail))
    return (
        f"{text} Over the population's parameters, R-hat was at most {figures.r_hat:.3f} and the "
        f"effective sample size at least {least:,}, against limits of {HIGHEST_R_HAT} and "
        f"{LEAST_ESS}."
    )
