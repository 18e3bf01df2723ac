"""Execution of a task plan in this process, in worker processes or on a cluster, with identical results."""

from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib

from cervirisk.errors import InputError
from cervirisk.execution.checkpoints import CheckpointStore
from cervirisk.execution.cluster import run_on_cluster
from cervirisk.execution.interrupts import ensure_interrupt
from cervirisk.execution.processes import run_in_processes
from cervirisk.execution.serialization import deserialize_result
from cervirisk.execution.tasks import Task, TaskKey, TaskResults, execute_task

_MAX_PROCESSES_PER_CORE = 2


@dataclass(frozen=True)
class Runner:
    """Runs tasks, and stores a checkpoint of each result.

    Parameters
    ----------
    jobs
        The number of local processes. None or -1 means one per core.
    cluster
        The address of a Dask scheduler to use instead of local processes.
    resume
        The checkpoint directory. A task that has a checkpoint there is not run again.
    progress
        A callback that receives the number of completed tasks and the total number of tasks.
    """

    jobs: int | None = None
    cluster: str | None = None
    resume: Path | None = None
    progress: Callable[[int, int], None] | None = None

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1 and self.jobs != -1:
            raise InputError(
                f"--jobs must be a positive number of processes, or -1 for one per core; got {self.jobs}."
            )

    def run_tasks[S](
        self, tasks: Mapping[TaskKey[Any], Task[S]], shared: S, *, fingerprint: str
    ) -> TaskResults:
        """Call each task with `shared`, starting them in the order of `tasks`.

        `fingerprint` must change whenever the data or the settings of the tasks do.
        """
        checkpoints = CheckpointStore(self.resume, fingerprint) if self.resume else None
        results = {}
        for key in tasks:
            if checkpoints and (payload := checkpoints.load_payload(key)) is not None:
                results[key] = deserialize_result(payload, key.get_result_type())
        self._report_progress(len(results), len(tasks))
        pending = {key: task for key, task in tasks.items() if key not in results}
        with ensure_interrupt(), closing(self._dispatch_tasks(pending, shared)) as completed:
            for key, payload in completed:
                if checkpoints:
                    checkpoints.save_payload(key, payload)
                results[key] = deserialize_result(payload, key.get_result_type())
                self._report_progress(len(results), len(tasks))
        return TaskResults(results)

    def _report_progress(self, completed_count: int, task_count: int) -> None:
        if self.progress:
            self.progress(completed_count, task_count)

    def _dispatch_tasks[K, S](self, tasks: Mapping[K, Task[S]], shared: S) -> Generator[tuple[K, bytes]]:
        if self.cluster and tasks:
            return run_on_cluster(self.cluster, tasks, shared)
        core_count = joblib.cpu_count()  # Unlike os.process_cpu_count, this respects a container's CPU quota.
        requested_count = core_count if self.jobs is None or self.jobs == -1 else self.jobs
        process_count = min(requested_count, _MAX_PROCESSES_PER_CORE * core_count, len(tasks))
        if process_count > 1:
            return run_in_processes(process_count, tasks, shared)
        return ((key, execute_task(task, shared)) for key, task in tasks.items())
