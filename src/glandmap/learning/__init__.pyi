from .cohort import Cohort as Cohort
from .cohort import read_cohort as read_cohort
from .evaluation import Evaluation as Evaluation
from .evaluation import evaluate as evaluate
from .options import Method as Method
from .options import Options as Options
from .training import train as train
