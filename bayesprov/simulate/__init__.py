"""Data with known truth for all three models. Each call returns the table and its truth."""

from bayesprov.simulate.indicator_counts import IndicatorsTruth, indicators
from bayesprov.simulate.provider_visits import VisitsTruth, medicare, visits
from bayesprov.simulate.repeated_discharges import DischargesTruth, discharges

__all__ = [
    "DischargesTruth",
    "IndicatorsTruth",
    "VisitsTruth",
    "discharges",
    "indicators",
    "medicare",
    "visits",
]
