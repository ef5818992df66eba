# The public names. Each is imported on first use.
from . import datasets as datasets
from . import plots as plots
from . import simulate as simulate
from .errors import BayesprovError as BayesprovError
from .errors import ConvergenceWarning as ConvergenceWarning
from .errors import DataError as DataError
from .errors import DataWarning as DataWarning
from .errors import NoSolutionError as NoSolutionError
from .io.reading import read_table as read_table
from .loading import load as load
from .models.composite import CompositeModel as CompositeModel
from .models.priors import LKJ as LKJ
from .models.priors import Priors as Priors
from .models.priors import UniformMargins as UniformMargins
from .models.priors import Wishart as Wishart
from .models.provider import ProviderModel as ProviderModel
from .readmission.cohort import build_cohort as build_cohort
from .readmission.model import ReadmissionModel as ReadmissionModel
from .reporting.report import report as report
from .studies.attenuation import Doctors as Doctors
from .studies.attenuation import patients_needed as patients_needed
from .studies.attenuation import stratified_correlation as stratified_correlation
from .studies.cluster_size import cluster_size as cluster_size
from .studies.correlation_simulations import simulation_study as simulation_study
from .studies.forecast import forecast_check as forecast_check
from .studies.learning_curves import learning_curves as learning_curves
from .studies.method_comparison import compare_methods as compare_methods
from .studies.periods import compare_periods as compare_periods
from .studies.prior_sensitivity import prior_sensitivity as prior_sensitivity
from .studies.selection import select_variables as select_variables
from .studies.split import baseline_table as baseline_table
from .studies.split import split_patients as split_patients
from .studies.stratified import compare_stratified as compare_stratified
from .studies.stratified import stratified_effects as stratified_effects

__version__: str
