"""The findings that provider models and composites share."""

import numpy as np

from bayesprov.formats import two_places
from bayesprov.reporting import wording as w
from bayesprov.reporting.disclosure.published import Published
from bayesprov.reporting.level import Level
from bayesprov.results.cards.reliability import cases_for

_RELIABLE = 0.7


def unadjusted(view: Published, what: str) -> str:
    return (
        f"{what} not adjusted for how ill the patients are, so "
        f"{w.plural(view.about.noun(view.about.levels[0]))} that treat sicker ones may look worse."
    )


def benchmark(view: Published, events: float, expected: float, spread: str = "") -> str:
    """Set all events against the user's expected ones, and say which the verdicts go by."""
    text = (
        f"There were {events:,.0f} events where the data's own expected values add up to "
        f"{expected:,.0f}: a ratio of {events / expected:.2f}{spread}."
    )
    if view.choices.get("reference") == "expected" or round(events / expected, 2) == 1:
        return text
    return (
        f"{text} The verdicts rescale those values, and so compare "
        f"{w.plural(view.about.noun(view.about.levels[0]))} with each other. To take them at face "
        'value, use reference="expected".'
    )


def correlations(view: Published, level: str, kind: str) -> str:
    table = view.correlations().query("level == @level")
    if table.empty:
        return ""
    informed, providers = table[~table["mostly_prior"]], w.plural(view.about.noun(level))
    if len(table) == 1:
        row = table.iloc[0]
        first, second = f"“{row['first']}”", f"“{row['second']}”"
        figure = f"the correlation is {w.with_interval(row, two_places)}"
        if informed.empty or row["lower"] <= 0 <= row["upper"]:
            return (
                f"The data cannot tell whether {providers} that run high for {first} also do "
                f"for {second}: {figure}{', which is mostly the prior' * informed.empty}."
            )
        way = "high" if row["mean"] > 0 else "low"
        return (
            f"{w.capital(providers)} that run high for {first} tend to run {way} for "
            f"{second}: {figure}."
        )
    clear = informed[(informed["lower"] > 0) | (informed["upper"] < 0)]
    pairs = f"of the {len(table):,} pairs of {kind}"
    if clear.empty:
        return f"Among {providers}, none {pairs} is clearly correlated."
    row, together = clear.loc[clear["mean"].abs().idxmax()], int((clear["mean"] > 0).sum())
    opposite = len(clear) - together
    return (
        f"Among {providers}, {w.some(together)} {pairs} clearly "
        f"{w.agreeing(together, 'rises and falls', 'rise and fall')} together"
        + f", and {opposite:,} {w.agreeing(opposite, 'goes', 'go')} opposite ways"
        * bool(opposite)
        + f". The strongest link is between “{row['first']}” and “{row['second']}”, with a "
        f"correlation of {w.with_interval(row, two_places)}."
    )


def reliability(level: Level, size: str | None) -> str:
    """Say how many providers are measured dependably, and what that takes if `size` is a count."""
    table = level.pooled.table("reliability", exact=True).dropna(subset="reliability")
    _, cases, reaching = cases_for(table, _RELIABLE).iloc[0]
    count = round(reaching * len(table))
    text = (
        f"{w.capital(w.some(count))} of {w.number_of(len(table), level.noun)} "
        f"{w.agreeing(count, 'has', 'have')} enough data for a dependable comparison "
        f"(a reliability of {_RELIABLE})."
    )
    if size is None or not np.isfinite(cases):
        return text
    return f"{text} That takes about {float(f'{cases:.2g}'):,.0f} {size}."
