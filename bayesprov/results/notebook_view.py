"""How models and fits look in a notebook. Every text is escaped here, so users' text stays text."""

from collections.abc import Iterable
from html import escape
from typing import Any

import pandas as pd

from bayesprov.results.about import About

_MOST_ROWS = 12
_ESTIMATES = ["mean", "lower", "upper"]
_SOUND, _FAILED, _UNFITTED = "#0072B2", "#D55E00", "#9AA0A6"


def model_html(about: About) -> str:
    """Show a model's formula, sizes, notes and priors."""
    title, *lines = about.lines()
    return _card(title, lines, [_priors(about, unfolded=True)], _UNFITTED)


def fit_html(fit: Any) -> str:
    """Show whether a fit converged, and its population's estimates if it did."""
    about = fit.about
    title, *lines = repr(fit).splitlines()
    tables = {"Coefficients": fit.coefficients()}
    if about.random_levels:
        tables["SDs of the effects"] = fit.variation().query("measure == 'sd'")
        if about.strata > 1:
            tables["Correlations"] = fit.correlations()
    sections = [_estimates(name, table, fit.converged) for name, table in tables.items()]
    return _card(title, lines, [*sections, _priors(about)], _SOUND if fit.converged else _FAILED)


def _card(title: str, lines: Iterable[str], sections: Iterable[str], colour: str) -> str:
    # The two classes stop MathJax from reading a pair of dollar signs as mathematics.
    return (
        '<div class="tex2jax_ignore mathjax_ignore" '
        f'style="border-left: 4px solid {colour}; padding-left: 0.8em; line-height: 1.5">'
        f"<strong>{escape(title)}</strong>"
        + "".join(f"<div>{escape(line)}</div>" for line in lines)
        + "".join(sections)
        + "</div>"
    )


def _estimates(name: str, table: pd.DataFrame, converged: bool) -> str:
    labels = table.loc[:, :"mean"].columns.drop(["mean", "measure"], errors="ignore")
    shown = table[[*labels, *_ESTIMATES]]
    if "stratum" in shown and shown["stratum"].nunique() == 1:
        shown = shown.drop(columns="stratum")
    unfolded = converged and len(table) <= _MOST_ROWS
    return _section(f"{name}, with 95% intervals", shown, unfolded)


def _priors(about: About, unfolded: bool = False) -> str:
    table = pd.DataFrame(about.priors.items(), columns=["parameter", "prior"])
    return _section("Priors", table, unfolded)


def _section(heading: str, table: pd.DataFrame, unfolded: bool) -> str:
    if len(table) > _MOST_ROWS:
        heading += f" (the first {_MOST_ROWS} of {len(table):,})"
    rows = table.head(_MOST_ROWS).to_html(index=False, border=0, float_format="{:#.3g}".format)
    return f"<details{' open' * unfolded}><summary>{escape(heading)}</summary>{rows}</details>"
