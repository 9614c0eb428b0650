from ._atomic import atomic_path as atomic_path
from ._gmt import read_gmt as read_gmt
from ._read import read as read
from ._samples import join_samples as join_samples
from ._sheet import read_samples as read_samples
from ._table_out import write_table as write_table
from ._write import write as write
