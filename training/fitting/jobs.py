"""Trains many runs as submitit jobs, on this machine or on Slurm."""

from __future__ import annotations

import shlex
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import torch
from tqdm import tqdm

from pcc_ensemble_ros.allocator import keep_freed_memory
from pcc_ensemble_ros.errors import InputError, needed
from pcc_ensemble_ros.ops.device import choose_device
from pcc_ensemble_ros.schema import setting

from ..datasets.layouts import open_dataset
from ..recipe import Recipe
from .run_folder import FINISHED, is_finished
from .trainer import train

_LOCAL_MINUTES = 365 * 24 * 60
_REQUEUES = 50
_POLL_SECONDS = 10


@dataclass(frozen=True)
class Cluster:
    cluster: Literal["local", "slurm"] = setting("local", "Where the members train.")
    jobs: int = setting(0, "At once. 0 is one a GPU or core here, and all on Slurm.", low=0)
    device: str = setting("auto", "Each job's: auto, cpu or cuda.")
    partition: str = setting("", "Slurm's; by default its own default.")
    minutes: int = setting(240, "Slurm's limit on a job, which then requeues and resumes.", low=3)
    cpus: int = setting(4, "For each Slurm job.", low=1)
    gpus: int = setting(1, "For each Slurm job; none if the device is cpu.", low=0)
    memory_gb: int = setting(32, "For each Slurm job.", low=1)


@dataclass(frozen=True)
class _Job:
    recipe: Recipe
    data: Path
    run: Path
    device: str
    threads: int

    def __call__(self) -> str:
        """Returns what went wrong, or nothing."""
        keep_freed_memory()
        torch.set_num_threads(self.threads)
        try:
            train(self.recipe, self.data, self.run, choose_device(self.device))
        except (InputError, OSError) as error:
            return f"{self.run}: {error}"
        return ""

    def checkpoint(self) -> Any:
        """submitit calls this when Slurm is about to stop the job."""
        return needed("submitit").helpers.DelayedSubmission(self)


def _python() -> str:
    """Starts a job with this process's import path. submitit's `python -m` would put the working
    folder first, where a checkout hides the installed package.
    """
    start = (
        f"import sys; sys.path[:] = {sys.path!r}; del sys.argv[1:-1]; "
        "from submitit.core.submission import submitit_main; submitit_main()"
    )
    return shlex.join([sys.executable, "-uc", start])


def _outcome(job: Any, run: Path) -> str:
    """Of a job that has ended."""
    if (run / FINISHED).exists():
        return ""
    with suppress(needed("submitit").core.utils.UncompletedJobError):
        if job.paths.result_pickle.exists():
            return str(job.result())
    return f"{run}: its job died; see {job.paths.stderr}"


def _slurm_outcome(job: Any, run: Path) -> str:
    """Asks the queue, as submitit takes a requeued job for a failed one, and without Slurm's
    accounting waits for a killed one for ever.
    """
    while True:
        queue = subprocess.run(
            ["squeue", "--noheader", "--jobs", job.job_id], capture_output=True, text=True
        )
        if not queue.stdout.strip() and (queue.returncode == 0 or "Invalid job id" in queue.stderr):
            break
        time.sleep(_POLL_SECONDS)
    return _outcome(job, run)


@contextmanager
def _cancelling(jobs: list[Any]) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        time.sleep(1)  # a terminal has signalled local jobs too, and a second signal orphans them
        for job in jobs:
            job.cancel(check=False)
        raise


def _here(runs: Mapping[Path, Recipe], data: Path, logs: Path, cluster: Cluster) -> list[str]:
    gpus = torch.cuda.device_count() if choose_device(cluster.device).type == "cuda" else 0
    cores = torch.get_num_threads()  # which heeds OMP_NUM_THREADS
    slots = min(cluster.jobs or gpus or cores, len(runs))
    executor = needed("submitit").LocalExecutor(logs, python=_python())
    executor.update_parameters(timeout_min=_LOCAL_MINUTES, gpus_per_node=gpus)
    waiting, started, bar = list(runs), list[Any](), tqdm(desc="members", total=len(runs))

    def work(slot: int) -> list[str]:
        device, outcomes = f"cuda:{slot % gpus}" if gpus else "cpu", []
        while waiting:
            run = waiting.pop(0)
            job = executor.submit(_Job(runs[run], data, run, device, max(cores // slots, 1)))
            started.append(job)
            job.wait()
            outcomes.append(_outcome(job, run))
            bar.update()
        return outcomes

    with bar, ThreadPoolExecutor(slots) as pool, _cancelling(started):
        try:
            return [outcome for outcomes in pool.map(work, range(slots)) for outcome in outcomes]
        finally:
            waiting.clear()


def _on_slurm(runs: Mapping[Path, Recipe], data: Path, logs: Path, cluster: Cluster) -> list[str]:
    submitit, gpus = needed("submitit"), 0 if cluster.device == "cpu" else cluster.gpus
    optional = {"partition": cluster.partition, "gpus_per_node": gpus}
    try:
        executor = submitit.SlurmExecutor(logs, max_num_timeout=_REQUEUES, python=_python())
        executor.update_parameters(
            job_name="pcc-ensemble",
            time=cluster.minutes,
            cpus_per_task=cluster.cpus,
            mem=f"{cluster.memory_gb}G",
            array_parallelism=cluster.jobs or len(runs),
            **{name: value for name, value in optional.items() if value},
        )
        jobs = executor.submit_array(
            [_Job(recipe, data, run, cluster.device, cluster.cpus) for run, recipe in runs.items()]
        )
    except RuntimeError as error:
        raise InputError(f"Slurm took no jobs: {' '.join(str(error).split())}") from error
    with _cancelling(jobs):
        return [
            _slurm_outcome(job, run) for job, run in zip(tqdm(jobs, "members"), runs, strict=True)
        ]


def train_all(runs: Mapping[Path, Recipe], data: Path, logs: Path, cluster: Cluster) -> None:
    """Train or resume each folder's recipe. One run's failure does not stop the others."""
    runs = {run.resolve(): recipe for run, recipe in runs.items() if not is_finished(run, recipe)}
    if not runs:
        return
    for reading in {recipe.data for recipe in runs.values() if recipe.takes_pairs}:
        for split in "train", "validation":  # names a damaged file once, not once a job
            open_dataset(data, reading).read(split)
    submit = _on_slurm if cluster.cluster == "slurm" else _here
    if faults := [
        fault for fault in submit(runs, data.resolve(), logs.resolve(), cluster) if fault
    ]:
        raise InputError(f"{len(faults)} of {len(runs)} runs failed; the first: {faults[0]}")
