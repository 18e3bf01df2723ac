"""Group commit: one thread commits for all queued threads, with one transaction and one journal flush."""

import threading
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field

from cervirisk.clinic.stores.contract import EncryptedRecord, WriteConflictError

_MAX_GROUP_SIZE = 32


@dataclass(frozen=True)
class QueuedCommit:
    writes: Sequence[EncryptedRecord]
    expected_versions: Mapping[str, int]
    outcome: Future[None] = field(default_factory=Future)


class CommitQueue:
    """`commit_group` commits a group, and returns each member's conflicting storage keys: none if it was written."""

    def __init__(self, commit_group: Callable[[list[QueuedCommit]], list[set[str]]]) -> None:
        self._commit_group = commit_group
        self._queue: deque[QueuedCommit] = deque()
        self._condition = threading.Condition()
        self._is_committing = False

    def submit_and_wait(self, commit: QueuedCommit) -> None:
        self._queue.append(commit)
        while True:
            with self._condition:
                self._condition.wait_for(lambda: commit.outcome.done() or not self._is_committing)
                if commit.outcome.done():
                    return commit.outcome.result()
                self._is_committing = True
            try:
                self._commit_next_group()
            finally:
                with self._condition:
                    self._is_committing = False
                    self._condition.notify_all()

    def _commit_next_group(self) -> None:
        group = [self._queue.popleft() for _ in range(min(len(self._queue), _MAX_GROUP_SIZE))]
        try:
            conflicts = self._commit_group(group)
        except BaseException as error:  # each thread of the group raises it again from its own future
            for commit in group:
                commit.outcome.set_exception(error)
            return
        for commit, conflicting_keys in zip(group, conflicts, strict=True):
            if conflicting_keys:
                commit.outcome.set_exception(WriteConflictError(conflicting_keys))
            else:
                commit.outcome.set_result(None)
