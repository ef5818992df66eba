"""What a figure of providers is about: whose estimates, in which units, against what and when."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesprov.columns.lookup import positions_of
from bayesprov.errors import DataError
from bayesprov.families.family import Family
from bayesprov.formats import Decimals, format_in, two_places
from bayesprov.plots.checks import require_fit
from bayesprov.plots.labels import called, names_of, short, weights_text
from bayesprov.results.cards.ranking import direction_text

NEXT = "Next"
_ESTIMATED = ["mean", "lower", "upper", "ratio", "difference", "p_worse", "expected"]
_OF_A_SCORE = ("domain", "min_indicators", "ci_prob")
_REFERENCES = {
    "patients": "the overall average",
    "provider": "a typical {noun}",
    "expected": "the expected values",
    "average": "the average {noun}",
}


@dataclass(frozen=True, eq=False)
class Subject:
    """A level's providers or a composite's, over all strata or in one. Tables have a row for each.

    `fit` may be a published view. `score` is a level or weights, and `options` go to its tables.
    """

    fit: Any
    score: Any = None
    stratum: Any = None
    options: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, fit: Any, score: Any, stratum: Any, options: dict[str, Any], *models: str) -> Self:
        require_fit(fit, *models or ("ProviderModel", "CompositeModel"))
        return cls(fit.at(options.pop("period", None)), score, stratum, options)

    @property
    def is_composite(self) -> bool:
        return self.fit.about.model == "CompositeModel"

    @property
    def is_score(self) -> bool:
        return self.is_composite and self.stratum is None

    @property
    def level(self) -> str:
        return self.fit.level_named(None if self.is_composite else self.score)

    @property
    def noun(self) -> str:
        return self.fit.about.noun(self.level)

    @cached_property
    def names(self) -> pd.Series:
        return names_of(self.fit, self.level)

    def called(self, name: str) -> str:
        """Return one of `names` as it stands in a sentence, where a bare id needs its noun."""
        return name if self.fit.about.level(self.level).label else called(self.noun, name)

    @cached_property
    def weighting(self) -> Any:
        return self.fit.weighting(self.score, domain=self.options.get("domain"))

    @cached_property
    def column(self) -> int:
        """The stratum that is shown, or else one whose units are those of them all."""
        if self.stratum is None:
            return int(self.weighting.shares.any(axis=0).argmax()) if self.is_score else 0
        word = "indicator" if self.is_composite else "stratum"
        return int(positions_of([self.stratum], self.fit.strata, word)[0])

    @property
    def family(self) -> Family:
        return self.fit.about.families[self.column]

    @property
    def higher_is_better(self) -> bool:
        if self.is_score:
            return self.weighting.higher_is_better
        return self.fit.about.higher_is_better[self.column]

    def table(self, name: str, *, exact: bool = False, **more: Any) -> pd.DataFrame:
        """Return one of the fit's tables. An `exact` one is only for a summary of all providers."""
        options, arguments = self.options | more, (self.score,) if self.is_score else ()
        if name == "composite":
            options = {key: value for key, value in options.items() if key in _OF_A_SCORE}
        if not self.is_composite:
            arguments, options = (self.level,), options | {"overall": self.stratum is None}
        if exact and hasattr(self.fit, "exact"):
            table = self.fit.exact(name, *arguments, **options)
        else:
            table = getattr(self.fit, name)(*arguments, **options)
        if self.stratum is None:
            return table
        return table[self.column :: len(self.fit.strata)].reset_index(drop=True)

    def estimates(self, *, exact: bool = False) -> pd.DataFrame:
        """Return each provider's estimate with its verdict."""
        if not self.is_score:
            table = self.table("rates", exact=exact)
            return table if exact or not len(self.fit.periods) else blank_if_absent(table)
        scores, flags = (self.table(name, exact=exact) for name in ("composite", "flags"))
        # A score of only some indicators is not comparable with the estimate.
        scores["observed"] = scores["observed"].where(np.isclose(scores["observed_share"], 1))
        return scores.join(flags.drop(columns=scores.columns, errors="ignore"))

    def course(self) -> pd.DataFrame:
        """Stack the `estimates` of each `period`, and then the forecast, indexed by provider."""
        if not len(self.fit.periods):
            raise DataError("This fit has no periods. Name their column as period= in the model.")
        tables = {
            str(period): replace(self, fit=self.fit.at(period))._levelled()
            for period in self.fit.periods
        }
        if not self.fit.about.fixed:
            ahead = replace(self, fit=self.fit.at(self.fit.periods[-1]).next_period())
            tables[NEXT] = ahead.estimates().filter(["mean", "lower", "upper", "hidden"])
        return pd.concat(tables, names=["period"]).reset_index("period")

    def _levelled(self) -> pd.DataFrame:
        """Add the `usual` estimate, and as `own` the observed result on the estimates' case mix."""
        table = self.estimates().assign(usual=self.usual, own=lambda table: table["observed"])
        if not self.is_composite:
            link = self.family.to_link
            with np.errstate(divide="ignore", invalid="ignore"):
                moved = link(table["observed"].to_numpy()) - link(table["expected"].to_numpy())
                table["own"] = self.family.rate(link(self.usual) + moved)
        return table

    def choice(self, name: str) -> Any:
        """Return an option as this figure has it, or else as a published view does."""
        stated = self.fit.choices_at(self.level) if hasattr(self.fit, "choices") else {}
        return self.options.get(name) or stated.get(name)

    @property
    def peers(self) -> list[str]:
        """The attributes within which providers are compared."""
        return np.atleast_1d(self.choice("within") or []).tolist()

    @property
    def reference(self) -> str:
        return self.choice("reference") or (
            "average" if self.is_score else self.fit.about.reference
        )

    @property
    def against(self) -> str:
        """The reference in words."""
        about, peers = self.fit.about, self.peers
        peers += [about.noun(outer) for outer in [about.level(self.level).within] if outer]
        text = _REFERENCES[self.reference].format(noun=self.noun)
        if self.reference == "expected":
            return text
        text += f" of the same {' and '.join(peers)}" * bool(peers)
        if about.level(self.level).crossed:
            text += f" at the same {about.noun(about.levels[-2])}"
        return text

    @cached_property
    def usual(self) -> float:
        """The estimate of a provider that is like the reference, or NaN if each has its own."""
        table = self.estimates(exact=True)
        if self.peers or (self.is_composite and not self.is_score):
            return np.nan
        if self.options.get("method") == "direct":
            return table["expected"][0] if self.level == self.fit.about.levels[0] else np.nan
        if "difference" in table:
            return (table["mean"] - table["difference"]).median()
        if self.is_score and self.weighting.scheme == "facility-opportunity":
            return np.nan
        if self.is_score or self.reference == "provider":
            return (table["mean"] / table["ratio"]).median()
        return (table["cases"] * table["expected"]).sum() / (table["cases"].sum() or np.nan)

    @cached_property
    def write(self) -> Decimals:
        if self.is_score and self.weighting.standardised:
            return two_places
        return format_in(self.family, self.estimates(exact=True)["mean"])

    @property
    def what(self) -> str:
        """Name the estimate."""
        if self.is_score:
            return "composite score" + " in SDs" * self.weighting.standardised
        return f"{'shrunken' if self.is_composite else 'standardised'} {self.family.measure}"

    @property
    def change_unit(self) -> str:
        """Name the scale of `trends`."""
        if self.is_score:
            return "SDs" if self.weighting.standardised else "log ratio"
        ratio = self.family.effect_ratio
        return (
            f"log {ratio}" if ratio else "effect" if self.family.by_ratio else self.family.measure
        )

    def axis_label(self, what: str) -> str:
        about = "" if self.is_composite else f"{short(self.fit.about.outcome, 24)}; "
        return f"{what[:1].upper()}{what[1:]}\n({about}{direction_text(self.higher_is_better)})"

    def title(self, heading: str, *, period: bool = True) -> str:
        """Follow a heading with the stratum, the weights and the period."""
        parts = [
            short(each) for each in (self.stratum, self.options.get("domain")) if each is not None
        ]
        if self.is_score:
            parts.append(weights_text(self.weighting.scheme))
        if period and len(self.fit.periods):
            parts.append(self.fit.periods[getattr(self.fit, "fit", self.fit).period_position])
        return f"{heading}: {', '.join(map(str, parts))}" if parts else heading


def blank_if_absent(table: pd.DataFrame) -> pd.DataFrame:
    """Drop a period's estimates of those that have no cases in it, and may well have closed."""
    absent = table.filter(["cases", "trials"]).eq(0).any(axis=1)
    return table.assign(**table.filter(_ESTIMATED).mask(absent, axis=0))


def place_in(ids: pd.DataFrame, provider: Any) -> int:
    """Return the row of an id among a level's, or where ids recur of a path of ids."""
    path = provider if isinstance(provider, tuple | list) else [provider]
    if not 0 < len(path) <= ids.shape[1]:
        raise DataError(f"A provider's path has at most one id for each of {list(ids)}.")
    for level, label in zip(ids.columns[-len(path) :], path, strict=True):
        labels = pd.Index(ids[level].unique())
        ids = ids[ids[level] == labels[positions_of([label], labels, level)[0]]]
    if len(ids) > 1:
        paths = list(ids.head(3).astype(str).itertuples(index=False, name=None))
        raise DataError(f"That {level} id recurs. Name one by its path, such as {paths}.")
    return int(ids.index[0])
