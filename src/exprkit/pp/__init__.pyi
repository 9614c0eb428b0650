from ._batches import correct_batches as correct_batches
from ._drift import correct_drift as correct_drift
from ._filter import filter_genes as filter_genes
from ._floors import mask_floors as mask_floors
from ._impute import impute as impute
from ._log import log2 as log2
from ._normalize import normalize as normalize
from ._replicates import average_replicates as average_replicates
