"""The report on a `ReadmissionModel` fit."""

from bayesprov import formats, plots
from bayesprov.reporting import wording as w
from bayesprov.reporting.disclosure.published import PublishedReadmission
from bayesprov.reporting.findings import findings_of
from bayesprov.reporting.html.glossary import readmission_glossary
from bayesprov.reporting.html.page import Block, Body, Picture, Sections
from bayesprov.reporting.html.table import ColumnMaker, PageTable
from bayesprov.results.odds_ratios import odds_ratios

_MEASURES = {
    "auc": ("Area under the ROC curve", "0.5 is guessing and 1 is perfect"),
    "correlation": ("Correlation", "Of predicted risk with the outcome"),
    "discrimination": ("Discrimination", "Mean risk of the readmitted less that of the others"),
    "brier": ("Brier score", "Mean squared error; lower is better"),
    "scaled_brier": ("Scaled Brier score", "0 is no better than the overall rate, 1 is perfect"),
    "calibration_intercept": ("Calibration intercept", "0 is ideal; above 0, risks run too low"),
    "calibration_slope": ("Calibration slope", "1 is ideal; below 1, risks are too extreme"),
}


def readmission_report(view: PublishedReadmission) -> Body:
    sections: Sections = {}
    if len(odds := odds_ratios(view.fit)):
        of = ColumnMaker(odds := odds.assign(term=odds["term"].map(w.term_name)))
        write = w.ratio_format(odds.loc[(odds["upper"] - odds["lower"]).fillna(1).idxmin()])
        text = "An odds ratio above 1 goes with more readmissions, all else equal."
        caption = "Each odds ratio with its 95% interval, per unit or against its reference."
        against = ColumnMaker(odds.fillna({"reference": "One unit less"}))
        columns = [of.label("term", "Factor"), *of.estimate("Odds ratio", write)]
        grid = PageTable("Odds ratios", [*columns, against.label("reference", "Compared with")])
        picture = Picture.of(plots.odds_ratios(odds), caption)
        sections["Risk factors"] = [text, picture, grid]
    if view.scores:
        sections["How well it predicts"] = _performance(view)
    return Body("Risk of readmission", findings_of(view), [], sections | readmission_glossary())


def _performance(view: PublishedReadmission) -> list[Block]:
    table, groups = view.scores["performance"], view.scores["calibration"]
    names, readings = zip(*map(_MEASURES.__getitem__, table["measure"]), strict=True)
    of = ColumnMaker(table.assign(measure=names, reading=readings))
    columns = [of.label("measure"), *of.estimate("Value", formats.Decimals(3)), of.label("reading")]
    note = "The intervals reflect both the fit and the sample of validation patients."
    blocks: list[Block] = [PageTable("On the validation data", columns, note)]
    if len(shown := groups.dropna(subset="observed")):
        caption = "Discharges in groups of similar risk. Points on the diagonal are predicted well."
        blocks.append(Picture.of(plots.calibration(shown), caption))
    of, write = ColumnMaker(groups), formats.format_for(groups["predicted"], rates=True)
    columns = [of.label("group"), of.number("cases", "Discharges", formats.count)]
    columns += [of.number("events", "Readmitted", formats.count)]
    columns += [of.number(name, name.title(), write) for name in ("predicted", "observed")]
    columns.append(of.interval(write))
    return [*blocks, PageTable("Calibration by risk group", columns, folded=True)]
