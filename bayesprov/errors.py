"""Every exception and warning that bayesprov raises on purpose."""


class BayesprovError(Exception):
    """The root of bayesprov's exceptions."""


class DataError(BayesprovError, ValueError):
    """The data or an argument cannot be used. The message names the cause and the remedy."""


class NoSolutionError(DataError):
    """The estimating equations have no solution on these data. Another method may have one."""


class DataWarning(UserWarning):
    """The data can be fitted, but say little or nothing about the terms that are named."""


class ConvergenceWarning(UserWarning):
    """The chains have not converged, so the estimates should not be reported."""
