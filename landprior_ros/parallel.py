"""Running jobs side by side: in this process, in local ones, or on Ray."""

import multiprocessing
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from importlib.util import find_spec
from typing import Any

from landprior_ros.errors import InputError, missing_extra

RETRIES = 3  # of a job whose worker died
LOCAL = "local"

Job = tuple[Any, ...]


def outcomes(
    work: Callable[..., Any],
    jobs: Sequence[Job],
    ray: str | None,
    workers: int = 0,
    threads: int = 1,
) -> Iterator[tuple[Job, Any]]:
    """Each job with what `work(*job)` returned or raised, as they end.

    `ray` is `local` or a cluster's address. Without it, `workers` processes do the jobs, or this.
    """
    if ray and jobs:
        yield from _on_ray(work, jobs, ray, threads)
    elif workers:
        with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
            futures = {pool.submit(_attempt, work, job): job for job in jobs}
            yield from ((futures[future], future.result()) for future in as_completed(futures))
    else:
        yield from ((job, _attempt(work, job)) for job in jobs)


def _attempt(work: Callable[..., Any], job: Job) -> Any:
    try:
        return work(*job)
    except Exception as error:  # one job's fault must not cost the others
        return error


def _on_ray(
    work: Callable[..., Any], jobs: Sequence[Job], address: str, threads: int
) -> Iterator[tuple[Job, Any]]:
    if not find_spec("ray"):
        raise missing_extra("--ray", "ray")
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    import ray

    # A local Ray has no business on the network.
    alone = (
        {"include_dashboard": False, "_node_ip_address": "127.0.0.1"} if address == LOCAL else {}
    )
    try:
        ray.init(address, logging_level="error", **alone)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"cannot reach Ray at {address}: {error}") from error
    try:
        cpus = min(threads, max(node["Resources"].get("CPU", 0) for node in ray.nodes()) or threads)
        task = ray.remote(num_cpus=cpus, max_retries=RETRIES)(_attempt)
        pending = {task.remote(work, job): job for job in jobs}
        while pending:
            [done], _ = ray.wait(list(pending))
            yield pending.pop(done), _attempt(ray.get, (done,))
    finally:
        ray.shutdown()
