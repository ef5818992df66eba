"""Figures, one a file, drawn from the result tables. Each returns a matplotlib Figure."""

from bayesprov.plots.calibration import calibration as calibration
