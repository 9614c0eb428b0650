from ._impute import impute as impute
from ._log import log2 as log2
