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
GPU_SHARE = 0.25  # of a job: the models are small, but each process has a CUDA context of its own

Job = tuple[Any, ...]


def outcomes(
    work: Callable[..., Any],
    jobs: Sequence[Job],
    ray: str | None,
    workers: int = 0,
    threads: int = 1,
    gpu: bool = False,
) -> Iterator[tuple[Job, Any]]:
    """Each job with what `work(*job)` returned or raised, as they end.

    `ray` is `local` or a cluster's address. Without it, `workers` processes do the jobs, or this.
    On Ray a job asks for `threads` cores, and with `gpu` for a share of one, if there are any.
    """
    if ray and jobs:
        yield from _on_ray(work, jobs, ray, threads, gpu)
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


def ray_request(nodes: Sequence[dict[str, float]], threads: int, gpu: bool) -> dict[str, float]:
    """No more than one of the nodes has, since Ray would wait for ever for more."""
    with_gpu = [node for node in nodes if gpu and node.get("GPU")]
    most = max((node.get("CPU", 0) for node in with_gpu or nodes), default=0)
    if with_gpu:
        return {"num_cpus": min(threads, most), "num_gpus": GPU_SHARE}
    return {"num_cpus": min(threads, most or threads)}  # a bare head node will start workers


def _on_ray(
    work: Callable[..., Any], jobs: Sequence[Job], address: str, threads: int, gpu: bool
) -> Iterator[tuple[Job, Any]]:
    if not find_spec("ray") or (address.startswith("ray://") and not find_spec("grpc")):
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
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        task = ray.remote(max_retries=RETRIES, **ray_request(nodes, threads, gpu))(_attempt)
        pending = {task.remote(work, job): job for job in jobs}
        while pending:
            [done], _ = ray.wait(list(pending))
            yield pending.pop(done), _attempt(ray.get, (done,))
    finally:
        ray.shutdown()
