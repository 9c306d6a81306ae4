"""Queues of networks that run as one task on a device."""

from __future__ import annotations

import atexit
import functools
import os
from collections.abc import Mapping
from concurrent.futures import Future

from ingot import _native
from ingot._native import Buffer, Device, Error, Executable
from ingot.session import Shape, Source, _shape_texts, _source

# Keeps an executor alive while it has a task, and lets the interpreter wait for that before it exits.
_pending: dict[Future[None], Executor] = {}
# The failure message, or None, of each pending task that has ended and whose future is being completed.
_outcomes: dict[Future[None], str | None] = {}


def _complete_future(future: Future[None], failure: str | None) -> None:
    _outcomes[future] = failure
    try:
        future.set_result(None) if failure is None else future.set_exception(Error(failure))
    finally:
        _pending.pop(future, None)
        _outcomes.pop(future, None)


def _abandon_parent_tasks() -> None:
    """Completes the pending futures in a forked child, which has none of the threads that would complete them."""
    for future in list(_pending):
        Future.__init__(future)  # Discards the parent's callbacks, and a lock that one of its threads may hold.
        _complete_future(future, _outcomes.get(future, "the task runs in the process that this one was forked from"))


os.register_at_fork(after_in_child=_abandon_parent_tasks)


@atexit.register
def _wait_for_tasks() -> None:
    while executors := list(_pending.values()):
        executors[0].device.synchronize()


class Executor:
    """A queue of executables on one device, given by name or as a `Device`.

    A `deadline` is in seconds. A task that fails leaves its binary and inputs in `capture_dir`, if that is given.
    """

    def __init__(self, device: Device | str = "cpu") -> None:
        self._queue = _native.Executor(Device(device) if isinstance(device, str) else device)

    @property
    def device(self) -> Device:
        return self._queue.device

    @property
    def queued(self) -> int:
        return self._queue.queued

    def load(
        self,
        model: Source,
        *,
        signature: str | None = None,
        shapes: Mapping[str, Shape] | None = None,
        activations: Buffer | None = None,
        scratch: Buffer | None = None,
        fast: Buffer | None = None,
    ) -> Executable:
        """Loads a network binary, or compiles a model for the device. The buffers replace the device's own memory."""
        return self._queue.load(_source(model), _shape_texts(shapes), signature, activations, scratch, fast)

    def submit(self, *group: Executable, before: Executable | None = None, after: Executable | None = None) -> None:
        """Verifies the executables and queues them in order: at the end, or next to one that is queued."""
        if before is not None and after is not None:
            raise Error("give `before` or `after`, not both")
        if before is not None:
            self._queue.submit_before(group, before)
        elif after is not None:
            self._queue.submit_after(group, after)
        else:
            self._queue.submit(group)

    def trigger(self, *, deadline: float | None = None, capture_dir: str | os.PathLike[str] | None = None) -> None:
        """Empties the queue and runs it, up to the first failure."""
        self._queue.trigger(deadline, capture_dir)

    def trigger_async(
        self, *, deadline: float | None = None, capture_dir: str | os.PathLike[str] | None = None
    ) -> Future[None]:
        """The same without waiting. The future's callbacks run on the executor's thread, and must not wait for it."""
        future: Future[None] = Future()
        future.set_running_or_notify_cancel()
        _pending[future] = self
        try:
            self._queue.trigger_async(deadline, capture_dir, functools.partial(_complete_future, future))
        except Exception:
            del _pending[future]
            raise
        return future
