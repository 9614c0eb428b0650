__version__ = "0.3.0"

#: The layout of stored results and models. Raise it only together with a migration and a new fixture.
FORMAT_VERSION = 2
