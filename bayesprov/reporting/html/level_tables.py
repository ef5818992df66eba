"""The page's tables of one level's providers, or of a composite's."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesprov import formats
from bayesprov.arrays import Integers
from bayesprov.plots.subject import NEXT, Subject
from bayesprov.reporting import tables
from bayesprov.reporting import wording as w
from bayesprov.reporting.disclosure.view import PublishedCard
from bayesprov.reporting.html.moves import moves_of
from bayesprov.reporting.html.page import Block
from bayesprov.reporting.html.table import ColumnMaker, Formats, PageColumn, PageTable
from bayesprov.reporting.naming import latest_strata, names_in
from bayesprov.results.cards.flags import BETTER, NO_DIFFERENT, TOO_FEW, WORSE
from bayesprov.results.cards.over_time import IMPROVING, NO_CLEAR_CHANGE, WORSENING

_MOST_ROWS = 260_000  # of one table
_ORDERS = {
    "flag": (WORSE, BETTER, NO_DIFFERENT, TOO_FEW),
    "trend": (WORSENING, IMPROVING, NO_CLEAR_CHANGE, TOO_FEW),
}
_HEADERS = {
    "flag": "Verdict",
    "p_worse": "Chance of worse",
    "p_best": "Chance of best tier",
    "p_worst": "Chance of worst tier",
    "p_improving": "Chance of improving",
    "indicators": "Indicators measured",
}
_IN_OWN_UNITS = ("mean", "observed", "expected", "reference", "population", "difference")
_FORMATS: dict[str, formats.Format] = {
    **dict.fromkeys(("events", "indicators", "tier", "out_of"), formats.count),
    **dict.fromkeys(("ratio", "reliability"), formats.two_places),
    **dict.fromkeys(("p_worse", "p_best", "p_worst", "p_improving"), formats.probability),
    "cases": lambda size: formats.significant(size) if size % 1 else formats.count(size),
}
_VERDICT = ("mean", "lower", "flag")
_COUNTS = ("own_counts", "cases", "events", "observed", "expected", "reference")
_RESULT = (*_VERDICT, "ratio", "difference", "p_worse", *_COUNTS)


@dataclass(frozen=True, eq=False)
class LevelTables:
    """With `only`, a level and a row of it, they keep to that provider and those within it."""

    view: PublishedCard
    level: str
    only: tuple[str, int] | None = None

    def subject(self, stratum: Any = None) -> Subject:
        composite = self.view.about.model == "CompositeModel"
        return Subject(self.view, None if composite else self.level, stratum)

    @cached_property
    def pooled(self) -> Subject:
        return self.subject()

    @cached_property
    def judged(self) -> list[Subject]:
        """Whose verdicts lead: all strata's together, or where those are years the latest."""
        return [self.subject(name) for name in latest_strata(self.view) or ()] or [self.pooled]

    @property
    def is_pooled(self) -> bool:
        return self.judged[0].stratum is None

    @cached_property
    def first(self) -> int:
        """The number, on the page, of the level's first provider."""
        about = self.view.about
        return sum(level.size for level in about.effect_terms[: about.levels.index(self.level)])

    @cached_property
    def names(self) -> pd.Series:
        return names_in(self.view, self.view.units(self.level), self.level)

    @cached_property
    def ranks(self) -> pd.DataFrame | None:
        if not self.is_pooled or (self.pooled.is_composite and self.view.scored < 2):
            return None
        return self.pooled.table("ranks").assign(
            reliability=self.pooled.table("reliability")["reliability"]
        )

    @cached_property
    def trends(self) -> pd.DataFrame | None:
        return (
            self.pooled.table("trends") if self.view.has_trends and self.ranks is not None else None
        )

    @cached_property
    def stratum_formats(self) -> dict[Any, formats.Decimals]:
        view = self.view
        if not self.pooled.is_composite:
            return dict.fromkeys(view.strata, self.pooled.write)
        means = view.exact("rates")["mean"].to_numpy().reshape(-1, len(view.strata)).T
        return dict(
            zip(view.strata, map(formats.format_in, view.about.families, means), strict=True)
        )

    def kept(self, table: pd.DataFrame) -> pd.DataFrame:
        return (
            table if self.only is None else table[self._places(table, self.only[0]) == self.only[1]]
        )

    # The tables

    def verdicts(self) -> list[Block]:
        noun, lead = self.pooled.noun, self.judged[0]
        table = pd.concat([each.estimates() for each in self.judged], ignore_index=True)
        excess = table.get("difference", table.get("ratio", table["mean"]))
        table = _flagged_first(table, "flag", -excess if lead.higher_is_better else excess)
        names = [*_RESULT, "indicators"]
        part = "Overall" if self.is_pooled else "The latest year"
        return self._grid(f"Every {noun}", part, table, names, not self.is_pooled, within=True)

    def rankings(self) -> list[Block]:
        if self.ranks is None:
            return []
        names = ["mean", "lower", "out_of", "tier", "p_best", "p_worst", "reliability"]
        note = "Rank 1 and tier 1 are the best. Read the interval with the rank."
        look: Any = {
            "note": note,
            "write": formats.count,
            "header": "Expected rank",
            "folded": True,
        }
        table = self.ranks.sort_values("mean")
        return self._grid("Ranks and tiers", "Rank and tier", table, names, **look)

    def by_stratum(self) -> list[Block]:
        view, composite = self.view, self.pooled.is_composite
        if len(view.strata) == 1 and not composite:
            return []
        names = [*_VERDICT, "shrinkage", *_COUNTS, "population"]
        table = view.rates() if composite else view.rates(self.level)
        return self._by(self._strata_word, table, names, True, explained=composite)

    def by_domain(self) -> list[Block]:
        view: Any = self.view
        if not self.is_pooled or len(domains := tables.weighted_domains(view)) < 2:
            return []
        table = pd.concat([tables.domain_scores(view, each) for each in domains], ignore_index=True)
        return self._by("domain", table, ["domain", *_VERDICT, "p_worse", "indicators"])

    def changes(self) -> list[Block]:
        if (table := self.trends) is None:
            return []
        span = f"from {table['from_period'][0]} to {table['to_period'][0]}"
        unit, sign = self.pooled.change_unit, -1 if self.pooled.higher_is_better else 1
        note = f"A change is in {unit}, against the others."
        note += " 0.10 is about 10% higher." * unit.startswith("log")
        write = self.pooled.write if unit == self.pooled.family.measure else formats.two_places
        table = _flagged_first(table, "trend", sign * table["mean"])
        names, look = (
            ["mean", "lower", "trend", "p_improving"],
            {"write": write, "header": "Change"},
        )
        return self._grid(f"Changes {span}", f"Change {span}", table, names, note=note, **look)

    def over_time(self) -> list[Block]:
        view = self.view
        if not len(view.periods):
            return []
        order = pd.CategoricalDtype([*map(str, view.periods), NEXT])
        table = self.pooled.course()
        table = table.assign(**view.ids(self.level).loc[table.index]).sort_index(kind="stable")
        table = table.astype({"period": order}).reset_index(drop=True)
        note = f"“{NEXT}” is the forecast, if the average stays as it last was." * (
            not view.about.fixed
        )
        blocks = self._by("period", table, ["period", *_RESULT, "indicators"], note=note)
        if (
            len(view.strata) == 1
            or view.about.units[self.level] * len(view.strata) * len(view.periods) > _MOST_ROWS
        ):
            return blocks
        arguments = ("point_rates",) if self.pooled.is_composite else ("rates", self.level)
        table = view.history(*arguments).astype({"period": str}).astype({"period": order})
        stratum = "indicator" if self.pooled.is_composite else "stratum"
        keys = (
            table["period"].cat.codes,
            view.strata.get_indexer(table[stratum]),
            self._places(table),
        )
        names = ["period", *_VERDICT, "cases", "events", "observed", "population"]
        return blocks + self._by(
            f"{self._strata_word} and period", table.iloc[np.lexsort(keys)], names, True
        )

    # What they share

    @property
    def _strata_word(self) -> str:
        return "indicator" if self.pooled.is_composite else str(self.view.about.roles.strata)

    def _places(self, table: pd.DataFrame, level: str | None = None) -> Integers:
        ids = self.view.ids(level or self.level)
        return pd.MultiIndex.from_frame(ids).get_indexer(
            pd.MultiIndex.from_frame(table[ids.columns])
        )

    def _by(self, what: str, *arguments: Any, **options: Any) -> list[Block]:
        caption = f"Every {self.pooled.noun}, by {what}"
        return self._grid(caption, f"By {what}", *arguments, folded=True, **options)

    def _grid(
        self,
        caption: str,
        part: str,
        table: pd.DataFrame,
        names: Sequence[str],
        by_stratum: bool = False,
        *,
        note: str = "",
        folded: bool = False,
        write: Formats | None = None,
        header: str | None = None,
        within: bool = False,
        explained: bool = False,
    ) -> list[Block]:
        """Return a table of those of the named columns that say something.

        A table that is `within` also stands on the cards of its providers' parents.
        """
        if len(table := self.kept(table)) > _MOST_ROWS:
            return [f"{caption}: its {len(table):,} rows are left to the exported tables."]
        view, places, own = self.view, self._places(table), self.only and self.only[0] == self.level
        if by_stratum:
            table = table.rename(columns={"indicator": "stratum", "trials": "cases"})
            write, names = table["stratum"].map(self.stratum_formats), ["stratum", *names]
            table["stratum"] = pd.Categorical(table["stratum"], view.strata)
        of = ColumnMaker(table.assign(provider_name=self.names.to_numpy()[places]))
        write, headers = (
            self.pooled.write if write is None else write,
            self._headers(by_stratum, header),
        )
        columns = (
            [] if own else [of.label("provider_name", w.capital(self.pooled.noun), "provider")]
        )
        columns += [
            _column(of, name, headers, write) for name in self._telling(table, names, by_stratum)
        ]
        moves = moves_of(view, self.stratum_formats, np.unique(places)) if explained else None
        if self.only:
            caption = part if own else f"{caption} here"
            return [PageTable(caption, columns, note, moves=moves)] if columns else []
        attributes = view.about.level(self.level).attributes if within else ()
        columns += [ColumnMaker(table[[name]]).label(name) for name in attributes]
        outer = list(view.ids(self.level))[-2::-1] if within else []
        owners = [
            LevelTables(view, name).first + self._places(table, name)
            for name in [self.level, *outer]
        ]
        return [PageTable(caption, columns, note, folded, part, owners, moves)]

    def _headers(self, by_stratum: bool, estimate: str | None) -> dict[str, str]:
        families = self.view.about.families
        sizes = list(dict.fromkeys(f.size for f in families if f.is_count or f.has_cases))
        usual = "Estimate" if by_stratum and self.pooled.is_composite else self.pooled.what
        return _HEADERS | {
            "mean": estimate or usual,
            "stratum": self._strata_word,
            "cases": " or ".join(sizes),
            "expected": "Reference" if "expected events" in sizes else "Expected",
        }

    def _telling(self, table: pd.DataFrame, names: Sequence[str], by_stratum: bool) -> list[str]:
        families, idle = self.view.about.families, {"ratio" * ("difference" in table)}
        if not any(family.is_count for family in families):
            idle.add("events")
        if self.pooled.is_composite:
            idle.add("expected")
        scored = self.pooled.is_composite and not by_stratum
        if not (
            all(f.has_cases for f in families)
            or (not scored and any(f.is_count or f.has_cases for f in families))
        ):
            idle.add("cases")
        blank = table["hidden"].eq(True).any() if "hidden" in table else False
        return [
            n for n in names if n in table and n not in idle and (blank or table[n].notna().any())
        ]


def _column(of: ColumnMaker, name: str, headers: dict[str, str], write: Formats) -> PageColumn:
    header = w.capital(headers.get(name, name.replace("_", " ")))
    if name == "lower":
        return of.interval(write)
    if name in _ORDERS:
        return of.flag(name, header, _ORDERS[name])
    if name in _IN_OWN_UNITS or name in _FORMATS:
        return of.number(name, header, _FORMATS.get(name, write))
    return of.label(name, header)


def _flagged_first(table: pd.DataFrame, name: str, badness: pd.Series) -> pd.DataFrame:
    """Put the worst first, then the best, then the rest from worse to better."""
    place = pd.Index(_ORDERS[name]).get_indexer(table[name])
    return table.iloc[np.lexsort([np.where(place == 1, badness, -badness), place])]
