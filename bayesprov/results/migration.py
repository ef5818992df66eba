"""Bring a fit of format 1 up to date. It keeps the defaults that it was saved with."""

from dataclasses import fields
from typing import Any

import xarray as xr

from bayesprov.families import catalogue
from bayesprov.formula.covariates import outcome_column
from bayesprov.results.about import DischargeFacts

_SAME = (
    *("model", "formula", "rows", "higher_is_better", "priors", "correlation_prior_sds"),
    *("sampler", "seed", "diagnosis", "reported"),
)
_SAME_ROLES = (
    *("strata", "trials", "expected", "event", "missing", "suppressed_below"),
    *("traits", "mundlak"),
)
_KEPT_DEFAULTS = {
    "ProviderModel": 'It keeps its reference, an effect of zero (reference="provider").',
    "CompositeModel": 'It keeps its weights, "population-opportunity", and judges a provider on '
    "any number of indicators.",
}


def check_ids_of_format_1(tree: xr.DataTree, levels: tuple[str, ...]) -> None:
    """Its text has no checksum, but it holds each label several times, and those must agree."""
    copies: dict[Any, Any] = {}
    for group in tree.children.values():
        for name, labels in group.variables.items():
            if labels.dtype.kind in "OUT" and not labels.equals(copies.setdefault(name, labels)):
                raise ValueError(f"its copies of {name!r} differ")
    for level in levels:
        own = copies.get(f"{level}_of_{level}")
        is_path = str(copies[level].to_numpy()[0]).startswith("(") if level in copies else True
        if own is not None and not is_path and not own.equals(copies[level]):
            raise ValueError(f"its copies of {level!r} differ")


def facts_of_format_1(old: dict[str, Any]) -> dict[str, Any]:
    """Return what `About.from_json` reads."""
    options, levels = old["options"], list(old["units"])
    roles = {name: options[name] for name in _SAME_ROLES if name in options}
    roles |= {"levels": levels, "link": old["link"], "fixed": old["fixed"]}
    roles |= {"totals": "keep", "leading_zeros": "keep"}  # so that `data=` reads as it did
    if old["model"] == "CompositeModel":
        roles |= {"outcome": options["events"], "formula": "events ~ 1"}
        roles |= {"strata": options["indicator"], "composite": True}
    else:
        roles |= {"outcome": outcome_column(old["formula"]), "formula": old["formula"]}
    kept = _KEPT_DEFAULTS.get(old["model"])
    discharges = {f.name: options[f.name] for f in fields(DischargeFacts) if f.name in options}
    return {name: old[name] for name in _SAME if name in old} | {
        "roles": roles,
        "families": [catalogue.to_json(catalogue.family_for(old["link"]))] * old["strata"],
        "effect_terms": [
            {
                "name": name,
                "size": old["units"][name],
                "within": within,
                "fixed": name in old["fixed"],
                "trait_terms": options.get("trait_terms", {}).get(name, []),
            }
            for name, within in zip(levels, [None, *levels], strict=False)
        ],
        "notes": old["notes"] + ([f"This fit was saved by bayesprov 0.1. {kept}"] if kept else []),
        "column_totals": options.get("column_totals", []),
        "covariates": options.get("covariates"),
        "discharges": discharges or None,
        "saved_format": 1,
        "reference": "provider",
        "weights": "population-opportunity",
        "min_indicators": 1,
    }
