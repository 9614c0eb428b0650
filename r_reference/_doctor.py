"""Checking that R and the original packages are there, and fit to serve as the reference."""

from importlib.metadata import version

from exprkit import __version__
from r_reference._interface import RUnavailableError, interface
from r_reference._session import RError, call, versions

#: Each package with the least version whose numbers exprkit matches, and how to get it.
PACKAGES = {
    "limma": ("3.62", 'BiocManager::install("limma")'),
    "statmod": ("1.5", 'install.packages("statmod")'),
    "edgeR": ("3.40", 'BiocManager::install("edgeR")'),
    "sva": ("3.46", 'BiocManager::install("sva")'),
    "impute": ("1.72", 'BiocManager::install("impute")'),
    "samr": ("3.0", 'install.packages("samr")'),
    "mice": ("3.16", 'install.packages("mice")'),
    "missForest": ("1.6", 'install.packages("missForest")'),
    "ranger": ("0.15", 'install.packages("ranger")'),
    "randomForest": ("4.6.14", 'install.packages("randomForest")'),
    "RWeka": ("0.4.39", 'install.packages("RWeka")'),
    "RWekajars": ("3.9.3", 'install.packages("RWekajars")'),
}
_LEAST_R = "3.6"


def _older(found: str, least: str) -> bool:
    return [int(part) for part in found.split(".")] < [int(part) for part in least.split(".")]


def _problem(package: str, found: str | None) -> str | None:
    least, install = PACKAGES[package]
    if found is None:
        return f"missing: run {install} in R"
    if _older(found, least):
        return f"unfit: versions before {least} give other results; run {install} in R"
    try:
        call("function(package) { loadNamespace(package); NULL }", package)
    except RError as error:
        java = " If Java is not found, start Python as 'R CMD python'." if "Weka" in package else ""
        return f"unfit: it does not load ({' '.join(str(error).split())}).{java}"
    return None


def doctor() -> int:
    """Print a line per component, and return 1 if any is missing or unfit."""
    print(f"{'exprkit':<14}{__version__}")
    try:
        interface()
    except RUnavailableError as error:
        print(f"{'R':<14}unavailable: {error}")
        return 1
    found = versions(list(PACKAGES))
    problems = {"R": f"unfit: before {_LEAST_R} R samples differently" if _older(str(found["R"]), _LEAST_R) else None}
    problems |= {package: _problem(package, found[package]) for package in PACKAGES}
    print(f"{'rpy2':<14}{version('rpy2')}")
    for name, problem in problems.items():
        print(f"{name:<14}{found[name] or '-':<10}{problem or 'ok'}")
    return int(any(problems.values()))
