"""The result types and argument readers that `exprkit.r` shares with its twin ``r_reference``, which R runs."""

from exprkit.r._impute_knn import KNNImputation as KNNImputation
from exprkit.r._j48 import WekaTree as WekaTree
from exprkit.r._matrix import labelled_like as labelled_like
from exprkit.r._matrix import numeric_matrix as numeric_matrix
from exprkit.r._mice import EVENT_COLUMNS as EVENT_COLUMNS
from exprkit.r._mice import Mids as Mids
from exprkit.r._mice_arguments import column_names as column_names
from exprkit.r._mice_arguments import methods_by_column as methods_by_column
from exprkit.r._mice_arguments import predictor_flags as predictor_flags
from exprkit.r._missforest import MissForestResult as MissForestResult
from exprkit.r._pool import LinearFit as LinearFit
from exprkit.r._pool import Mipo as Mipo
from exprkit.r._pool import PooledScalar as PooledScalar
from exprkit.r._pool import formula_columns as formula_columns
from exprkit.r._pool import read_analyses as read_analyses
from exprkit.r._samr_results import SAMOutput as SAMOutput
from exprkit.r._samr_results import SamrFit as SamrFit
from exprkit.r._samr_results import SiggenesTable as SiggenesTable
from exprkit.r._samr_tables import DELTA_COLUMNS as DELTA_COLUMNS
from exprkit.r._samr_tables import gene_labels as gene_labels
from exprkit.r._weka_evaluation import WekaEvaluation as WekaEvaluation
from exprkit.r._weka_evaluation import labelled_confusion as labelled_confusion
from exprkit.r._weka_frame import Terms as Terms
from exprkit.r._weka_frame import model_frame as model_frame
