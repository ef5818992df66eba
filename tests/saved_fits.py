"""Small fits of each kind, and every table of a fit that needs no patient rows."""

import pandas as pd

import bayesprov as bp


def stays(seed=1):
    table, _ = bp.simulate.discharges(300, covariates=(0.5, -0.3), intercept=-1.0, seed=seed)
    ward = (table["x2"] > 0).map({True: "Süd", False: "北"})
    return table.assign(ward=ward, patient="secret-" + table["patient"])


def provider_tables(fit):
    tables = {"variation": fit.variation(), "correlations": fit.correlations()}
    for level in fit.about.levels:
        calls = {
            "effects": fit.effects(level),
            "indirect": fit.rates(level),
            "direct": fit.rates(level, "direct", overall=True),
            "flags": fit.flag_counts(level),
            "ranks": fit.ranks(level),
            "reliability": fit.reliability(level),
            "funnel": fit.funnel(level),
            "pairs": fit.compare(list(fit.units(level).head(2).itertuples(False, None)), level),
        }
        if level not in fit.about.fixed:
            calls["overdispersed"] = fit.funnel(level, overdispersed=True, overall=True)
        if fit.about.strata == 2:
            calls |= {"gaps": fit.gaps(level), "disparity": fit.disparity(level)}
        tables |= {f"{name} {level}": table for name, table in calls.items()}
    return tables


def composite_tables(fit):
    names = ("rates", "correlations", "variation", "composite", "ranks", "tiers", "tier_changes")
    tables = {name: getattr(fit, name)() for name in (*names, "flags", "reliability")}
    tables["explain"] = fit.explain(fit.providers[1], fit.strata[0])
    return tables | {"payments": fit.payments("facility-opportunity", budget=1000)}


def readmission_tables(fit):
    others = stays(seed=2).assign(patient=lambda table: "new-" + table["patient"])
    return {"predict": fit.predict(others), "performance": fit.performance(others)}


def every_table(fit):
    of_kind = {
        "ProviderModel": provider_tables,
        "CompositeModel": composite_tables,
        "ReadmissionModel": readmission_tables,
    }
    shared = {"coefficients": fit.coefficients(), "summary": fit.summary()}
    return shared | of_kind[fit.about.model](fit) | {"repr": pd.DataFrame([repr(fit)])}
