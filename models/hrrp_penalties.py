"""CMS's readmission penalties, beside the probability that a hospital's true ratios earn one.

The Hospital Readmissions Reduction Program multiplies a hospital's Medicare payments by

    1 - min(0.03, modifier * sum(payment_ratio[c] * max(ratio[c] - peer_median[c], 0)))

over the conditions c in which it has 25 discharges or more. CMS applies that rule to one estimate
of each excess readmission ratio. This applies it to every posterior draw of the true ratios, with
the peer groups' medians taken anew in each draw. For hospital j:

    readmissions[j, c] ~ Binomial(discharges[j, c], p[j, c])
    logit(p[j, c]) = logit(expected[j, c]) + intercept[c] + effect[j, c]
    effect[j, :] ~ Normal(0, Sigma)
    ratio[j, c] = p[j, c] / (p[j, c] at an effect of zero)

The hospital file hides counts under 11 together with their discharges. The supplemental file has
those discharges, so the counts enter as censored. CMS fits each condition alone, and here a
hospital's six conditions inform each other, so these ratios differ from CMS's by design.

    python models/hrrp_penalties.py HOSPITAL_FILE.csv SUPPLEMENT.xlsx OUT
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, logit

import bayesprov as bp
from bayesprov.results.composite.fit import CompositeFit

CONDITIONS = {  # as the hospital file and the supplement name them
    "AMI": "AMI",
    "CABG": "CABG",
    "COPD": "COPD",
    "HF": "HF",
    "HIP-KNEE": "THA/TKA",
    "PN": "pneumonia",
}
LEAST_DISCHARGES = 25
LARGEST_PENALTY = 0.03


def read_supplement(path: Path, sheet: str) -> pd.DataFrame:
    table = bp.read_table(path, sheet=sheet, text=["Hospital CCN"])
    return table.set_index(table["Hospital CCN"].str.zfill(6).rename("hospital")).sort_index()


def by_condition(supplement: pd.DataFrame, heading: str) -> pd.DataFrame:
    """Return the six columns that share a heading, as hospitals by conditions."""
    columns = {ours: supplement[f"{heading} for {theirs}"] for ours, theirs in CONDITIONS.items()}
    return pd.DataFrame(columns).rename_axis(columns="condition")


def payment_factors(
    supplement: pd.DataFrame, ratios: np.ndarray, medians: np.ndarray
) -> np.ndarray:
    """Apply CMS's rule to hospitals by conditions, after any leading axis of draws."""
    weights = by_condition(supplement, "DRG payment ratio").to_numpy()
    discharges = by_condition(supplement, "Number of eligible discharges").to_numpy()
    excess = np.nansum(
        weights * (discharges >= LEAST_DISCHARGES) * np.maximum(ratios - medians, 0), axis=-1
    )
    penalty = np.minimum(LARGEST_PENALTY, supplement["Neutrality modifier"].to_numpy() * excess)
    return (1 - penalty).round(4)


def published_factors(supplement: pd.DataFrame) -> np.ndarray:
    ratios, medians = (by_condition(supplement, name) for name in ("ERR", "Peer group median ERR"))
    return payment_factors(supplement, ratios.to_numpy(), medians.to_numpy())


def peer_medians(supplement: pd.DataFrame, ratios: np.ndarray) -> np.ndarray:
    """Return each draw's median ratio among a hospital's peers, however few their discharges."""
    groups, medians = supplement["Peer group assignment"].to_numpy(), np.empty_like(ratios)
    for group in np.unique(groups):
        peers = groups == group
        medians[:, peers] = np.nanmedian(ratios[:, peers], axis=1, keepdims=True)
    return medians


def cells_to_fit(hospitals: pd.DataFrame, supplement: pd.DataFrame) -> pd.DataFrame:
    """Return the cells that have an expected rate, with the supplement's discharges."""
    discharges = by_condition(supplement, "Number of eligible discharges").stack().rename("cases")
    cells = hospitals.join(discharges, on=["hospital", "condition"])
    return cells.dropna(subset=["cases", "expected"])


def ratio_draws(fit: CompositeFit, hospitals: pd.Index) -> np.ndarray:
    """Return draws by hospitals by conditions. Only the cells that were fitted are meaningful."""
    rates = fit.draws("rate")
    expected = fit.point_rates()["expected"].to_numpy().reshape(rates.shape[1:])
    ratios = rates / expit(fit.draws("intercept", thinned=True)[:, None] + logit(expected))
    rows = fit.providers.get_indexer(hospitals)
    return ratios[:, rows][..., fit.strata.get_indexer(list(CONDITIONS))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("hospitals", type=Path, help="the year's hospital file, as published")
    parser.add_argument("supplement", type=Path, help="the same year's supplemental workbook")
    parser.add_argument("out", type=Path, help="the folder for the table")
    parser.add_argument("--sheet", default="FR FY 2025", help="the supplement's sheet of factors")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()

    hospitals = bp.datasets.hrrp(options.hospitals)
    supplement = read_supplement(options.supplement, options.sheet)
    actual = supplement["Payment adjustment factor"]
    same = np.isclose(published_factors(supplement), actual, rtol=0, atol=1e-9)
    print(f"The rule gives {same.sum():,} of {len(same):,} payment factors from CMS's ratios.")

    cells = cells_to_fit(hospitals, supplement)
    published = by_condition(supplement, "ERR").stack().rename("supplement")
    both = cells.join(published, on=["hospital", "condition"])
    if (both["ratio"] - both["supplement"]).abs().median() > 1e-3:
        parser.error("The two files give different ratios. Take both from one fiscal year.")
    fit = bp.CompositeModel(
        cells,
        provider="hospital",
        indicator="condition",
        events="readmissions",
        trials="cases",
        expected="expected",
        suppressed_below=11,
    ).fit(seed=options.seed)
    print(fit)

    ratios = ratio_draws(fit, supplement.index)
    # A condition with no published expected rate was not fitted, so CMS's own ratio stands.
    fitted = cells.pivot(index="hospital", columns="condition", values="cases").notna()
    fitted = fitted.reindex(supplement.index, columns=list(CONDITIONS), fill_value=False)
    np.copyto(ratios, by_condition(supplement, "ERR").to_numpy(), where=~fitted.to_numpy())
    penalties = 1 - payment_factors(supplement, ratios, peer_medians(supplement, ratios))
    names = hospitals.groupby("hospital")[["name", "state"]].last()
    table = names.reindex(supplement.index).assign(
        payment_factor=actual,
        penalty=(1 - actual).round(4),
        p_penalty=(penalties > 0).mean(axis=0),
        mean=penalties.mean(axis=0),
        sd=penalties.std(axis=0, ddof=1),
        lower=np.quantile(penalties, 0.025, axis=0),
        upper=np.quantile(penalties, 0.975, axis=0),
    )
    options.out.mkdir(parents=True, exist_ok=True)
    table.round(5).to_csv(options.out / "penalties.csv")

    penalised, likely = table["penalty"] > 0, table["p_penalty"]
    print(
        f"\nCMS penalises {penalised.sum():,} hospitals. The true ratios earn a penalty with "
        f"probability over 95% for {(likely[penalised] > 0.95).sum():,} of them, and under 50% for "
        f"{(likely[penalised] < 0.5).sum():,}. Of the other {(~penalised).sum():,}, it is over 50% "
        f"for {(likely[~penalised] > 0.5).sum():,}."
    )


if __name__ == "__main__":
    main()
