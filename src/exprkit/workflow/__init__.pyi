from ._analyze import analyze as analyze
