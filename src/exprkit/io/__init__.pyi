from ._atomic import atomic_path as atomic_path
from ._gmt import read_gmt as read_gmt
from ._read import read as read
from ._write import write as write
