"""`task_map` on a ``dask.distributed`` client."""

import pickle
import warnings
from collections.abc import Callable
from typing import Any

import cloudpickle
from distributed import as_completed

from exprkit.core.progress import progress


def _run(pickled_item: bytes, shared: list[Callable[[Any], Any]]) -> Any:
    return shared[0](pickle.loads(pickled_item))


def cluster_map(client: Any, function: Callable[[Any], Any], items: list[Any], label: str | None) -> list[Any]:
    """The results in the order of the items. Dask repeats the work of a worker that dies."""
    with warnings.catch_warnings():
        # Dask advises scattering large data, but scattered data die with their worker, while a task is run again.
        warnings.filterwarnings("ignore", message="Sending large graph")
        shared = client.submit(pickle.loads, cloudpickle.dumps([function]), pure=False)
        futures = client.map(_run, [cloudpickle.dumps(item) for item in items], shared=shared, pure=False)
    results = {}
    try:
        with progress(label, len(items)) as advance:
            for future in as_completed(futures, loop=client.loop):
                results[future.key] = future.result()
                advance(1)
    finally:
        client.cancel([shared, *futures])
    return [results[future.key] for future in futures]
