from ._analyze import analyze as analyze
from ._predict import predict as predict
