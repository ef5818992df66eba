"""Readmission risk from repeated discharges: the cohort, the models and their evaluation."""
