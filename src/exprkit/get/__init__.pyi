from ._differential import differential as differential
from ._differential import gene_sets as gene_sets
from ._differential import overall_test as overall_test
from ._predictions import predictions as predictions
from ._unprepared import unprepared as unprepared
