"""Find the rows that are totals of providers or of strata, by their counts or by their labels."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bayesprov import limits
from bayesprov.arguments import one_of
from bayesprov.arrays import Booleans, Integers
from bayesprov.columns.spelling import folded, header_key
from bayesprov.columns.values import Labels
from bayesprov.data.keys import Keys, joint
from bayesprov.data.sums import (
    Cells,
    Tally,
    sums_of_categories,
    sums_of_the_rest,
    sums_with_hidden_parts,
)
from bayesprov.errors import DataError
from bayesprov.messages import counted, listed

_PROVIDERS = (
    r"(hospital|provider|facilitie|trust|site|cent(er|re)|home|doctor|surgeon|physician|practice"
    r"|clinic|unit|ward|agencie|organi[sz]ation)s"
)
_CLASSES = (
    "other|acute|nhs|nursing|care|general|specialist|community|teaching|rural|urban|public|private"
    "|independent|participating|reporting|eligible|state|us"
)
# No provider has such a name.
_SURELY_TOTAL = re.compile(
    r"(grand |sub ?)?totals?|.* sub ?total|(.* )?state ?wide|nationwide|totals? (for|of|all) .*"
    rf"|(.* )?all (({_CLASSES}) )?{_PROVIDERS}( combined| total| in .*)?"
    r"|(national|state|statewide|regional|overall|us|u s) (average|mean|rate|benchmark)"
)
_SUBTOTAL = re.compile(r".* totals?")  # one alone may be a name, such as Salud Total
# A surgeon may be called England, so these count only on the largest row.
_PERHAPS_TOTAL = re.compile(
    r"((the|all|whole|entire|overall|national|nation|state|country|region|regional|system|network"
    r"|sum|total|combined|aggregate|pooled|average|benchmark|everyone|of|in|nhs|england|scotland"
    r"|wales|uk|us|usa|u s|united states|united kingdom|canada|australia|gesamt|insgesamt|summe"
    rf"|totaal|totale|totalt|ensemble|todos)( |$))+|{_SUBTOTAL.pattern}"
    rf"|(.* )?all \w+ {_PROVIDERS}( combined| in .*)?"
)
_ALL_CATEGORIES = re.compile(r"(all|both|any|overall|total|combined|persons)( .*)?|.* total")
_MOST_GROUPS = 500  # distinct values of a column that may group the providers, such as regions


def total_rows(
    frame: pd.DataFrame, keys: Keys, tally: Tally, values: Iterable[str], totals: str
) -> tuple[Booleans, list[str]]:
    """Apply `totals=`. Return the rows to leave out, and a note. `values` name the counts."""
    one_of("totals", totals, ("error", "drop", "keep"))
    found, sentences = np.zeros(len(frame), bool), list[str]()
    if totals == "keep":
        return found, []
    taken = set(map(header_key, [*keys.ids, *keys.groups, *values]))
    spare = frame.loc[:, [header_key(name) not in taken for name in frame.columns]]
    # One total can hide another, as a state's does its regions'.
    while not found.all():
        rows = np.flatnonzero(~found)
        search = _Search(spare, rows, keys.ids, keys.groups, tally[rows])
        if (finding := next(search.findings(), None)) is None:
            break
        found[rows[finding[0]]] = True
        sentences.append(finding[1])
    if found.any() and totals == "error":
        raise DataError(
            f"{' '.join(sentences)} The same patients would be counted twice. Pass "
            f'totals="drop" to leave out the {counted(int(found.sum()), "row")}, or '
            'totals="keep" if they are not totals.'
        )
    share = f"{found.sum():,} of {counted(len(frame), 'row')}"
    return found, [f"Left out {share} for being totals. {' '.join(sentences)}"] * bool(sentences)


@dataclass(frozen=True, eq=False)
class _Search:
    """The rows that are not yet known to be totals."""

    spare: pd.DataFrame  # the table's other columns, with all its rows
    rows: Integers
    ids: Mapping[str, Labels]
    groups: Mapping[str, Labels]
    tally: Tally

    def findings(self) -> Iterator[tuple[Booleans, str]]:
        """Yield the rows of each kind of total, with a sentence that names them."""
        names = list(self.ids)
        for depth, name in reversed(list(enumerate(names))):
            yield from self._among_providers(name, names[:depth])
        keys = {**self.ids, **self.groups}
        for name, labels in self.groups.items():
            yield from self._among_categories(name, labels, self._joint(keys, without=name))
        cell = self._joint(keys)
        if self.is_aggregated and np.bincount(cell).max() >= 3:
            for name, labels in self.other_columns.items():
                if len(labels.values) <= limits.MAX_STRATA:
                    yield from self._among_categories(name, labels, cell)

    @cached_property
    def is_aggregated(self) -> bool:
        return bool((~np.isin(self.tally.size, (0, 1)) | np.isnan(self.tally.least)).any())

    @cached_property
    def other_columns(self) -> dict[str, Labels]:
        """The columns that may hold names, regions or years. Patients' rows are not searched."""
        found = {}
        for name, cells in self.spare.items() if self.is_aggregated else ():
            try:
                labels = Labels(*pd.factorize(cells))
            except (TypeError, NotImplementedError):
                continue  # a column of lists
            is_number = cells.dtype.kind in "iuf"
            if len(labels.values) > 1 and not (is_number and len(labels.values) > _MOST_GROUPS):
                found[str(name)] = labels
        return found

    def _codes(self, labels: Labels) -> Integers:
        return labels.codes[self.rows].astype(np.int64) + 1  # 0 is a blank

    def _joint(self, keys: Mapping[str, Labels], without: str = "") -> Integers:
        chosen = (labels for name, labels in keys.items() if name != without)
        return joint(chosen, len(self.spare))[self.rows]

    def _among_providers(self, name: str, outer: list[str]) -> Iterator[tuple[Booleans, str]]:
        labels, member = self.ids[name], self._codes(self.ids[name])
        keys = {level: self.ids[level] for level in outer} | dict(self.groups)
        cells = Cells.of(self._joint(keys), member, self.tally)

        def finding(rows: Booleans, reason: str) -> Iterator[tuple[Booleans, str]]:
            if rows.any():
                held = [labels.values[at - 1] for at in np.unique(member[rows]) if at]
                which = f"holds {listed(held)}," if held else "is blank in rows that are"
                sentence = f"Column {name!r} {which} a sum of providers: {reason}."
                yield rows, sentence + self._shortfall(cells, rows)

        sure = _matching(labels, _SURELY_TOTAL)
        if (subtotals := _matching(labels, _SUBTOTAL)).sum() > 1:
            sure |= subtotals
        yield from finding(sure[member], "the label says so")
        if self.is_aggregated:
            size = cells.tally.size
            largest = size >= pd.Series(size).groupby(cells.group).transform("max").to_numpy()
            usual = pd.Series(size).where(size > 0).groupby(cells.group).transform("median")
            # A total is a third of the rest if the table also has two tiers of subtotals.
            share = np.where(size >= 3 * usual.to_numpy(), 1 / 3, 0.7)
            enough = (size >= share * cells.others.size) | np.isnan(cells.tally.least)
            large = cells.mostly(largest & enough, size > 0)[member]
            rows = large & _matching(labels, _PERHAPS_TOTAL)[member]
            yield from finding(rows, "the label says so, and it is the largest")
            for other, names in self.other_columns.items():
                if 2 * len(names.values) > len(labels.values):  # it names them, and does not class
                    codes = self._codes(names)
                    rows = _matching(names, _SURELY_TOTAL)[codes]
                    rows |= large & _matching(names, _PERHAPS_TOTAL)[codes]
                    rows &= 2 * len(np.unique(member[rows])) < len(labels.values)
                    said = listed(names.values[np.unique(codes[rows]) - 1])
                    yield from finding(rows, f"its {other!r} is {said}")
        reason = "its counts are the sum of the others'"
        sums = sums_of_the_rest(cells, 1) | sums_with_hidden_parts(cells)
        yield from finding(sums[cells.of_row], reason)
        for other, within in self.other_columns.items():
            if len(within.values) <= _MOST_GROUPS:
                cells = Cells.of(self._joint(keys | {other: within}), member, self.tally)
                rows = sums_of_the_rest(cells, 10 * len(self.other_columns))[cells.of_row]
                yield from finding(rows, f"{reason} with the same {other!r}")

    def _shortfall(self, cells: Cells, rows: Booleans) -> str:
        """Say where the providers add up to much less than their total."""
        own = np.unique(cells.of_row[rows])
        own = own[cells.tally.size[own] > 0]
        share = cells.others.size[own] / cells.tally.size[own]
        if not self.groups or not len(own) or np.median(share) < 0.9 or share.min() > 0.75:
            return ""
        row = self.rows[np.argmax(cells.of_row == own[share.argmin()])]
        where = " and ".join(
            f"{name!r} is {listed([labels.values[labels.codes[row]]])}"
            for name, labels in self.groups.items()
        )
        return f" Where {where}, the providers hold only {share.min():.0%} of it: check them."

    def _among_categories(
        self, name: str, labels: Labels, group: Integers
    ) -> Iterator[tuple[Booleans, str]]:
        if len(labels.values) < 2:
            return
        member, kinds = self._codes(labels), ["", *labels.values.tolist()]
        cells = Cells.of(group, member, self.tally)
        for whole, parts in sums_of_categories(cells).items():
            added = listed([kinds[at] for at in parts])
            yield member == whole, f"In column {name!r}, {kinds[whole]!r} is the sum of {added}."
        # Hidden counts and unlisted categories leave a total a little above the sum of the rest.
        own, rest = cells.tally, cells.others
        covers = (own.size >= rest.size) & (own.most >= rest.least)
        for whole in np.flatnonzero(_matching(labels, _ALL_CATEGORIES)).tolist():
            among = (cells.member == whole) & (own.size > 0) & (cells.peers >= 2)
            near = rest.size[among].sum() > 0.7 * own.size[among].sum()
            if near and covers[among].mean() > 0.95:
                yield member == whole, f"In column {name!r}, {kinds[whole]!r} holds all the others."


def _matching(labels: Labels, pattern: re.Pattern[str]) -> Booleans:
    """Return which labels match, less any punctuation. The first place is a blank's."""
    found = np.zeros(len(labels.values) + 1, bool)
    if labels.values.dtype.kind not in "biufmM":
        texts = labels.values.astype(str)
        for at in np.flatnonzero(texts.str.contains(r"^\D*$|[A-Za-z]{3}")).tolist():  # not codes
            words = re.sub(r"((?<=.)\(.*\)|[\W_])+", " ", folded(texts[at]))
            found[at + 1] = bool(pattern.fullmatch(words.strip()))
    return found
