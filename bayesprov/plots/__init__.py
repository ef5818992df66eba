"""Figures, one a file, drawn from the result tables. Each returns a matplotlib Figure."""

from bayesprov.plots.attenuation import attenuation as attenuation
from bayesprov.plots.calibration import calibration as calibration
from bayesprov.plots.caterpillar import caterpillar as caterpillar
from bayesprov.plots.caterpillar import composite as composite
from bayesprov.plots.changes import changes as changes
from bayesprov.plots.correlation_map import correlation_map as correlation_map
from bayesprov.plots.correlation_posteriors import correlation_posteriors as correlation_posteriors
from bayesprov.plots.course import course as course
from bayesprov.plots.effect_by_volume import effect_by_volume as effect_by_volume
from bayesprov.plots.funnel import funnel as funnel
from bayesprov.plots.learning_curve import learning_curve as learning_curve
from bayesprov.plots.model_graph import model_graph as model_graph
from bayesprov.plots.odds_ratios import odds_ratios as odds_ratios
from bayesprov.plots.pulls import pulls as pulls
from bayesprov.plots.ranks import ranks as ranks
from bayesprov.plots.risk_by_discharges import risk_by_discharges as risk_by_discharges
from bayesprov.plots.shrinkage import shrinkage as shrinkage
from bayesprov.plots.simulation import simulation as simulation
from bayesprov.plots.standing import standing as standing
from bayesprov.plots.stratum_against_stratum import (
    stratum_against_stratum as stratum_against_stratum,
)
from bayesprov.plots.style import SERIES as SERIES
from bayesprov.plots.style import new_figure as new_figure
from bayesprov.plots.style import styled as styled
from bayesprov.plots.tiers import tiers as tiers
