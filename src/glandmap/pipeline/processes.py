"""Workers in processes on this machine."""

import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Any

# Unlike multiprocessing, loky neither forks a threaded process nor reruns the user's script.
from loky import BrokenProcessPool, ProcessPoolExecutor

from glandmap.pipeline.executor import WorkerDiedError

_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"], "1")

# In a worker, the function that it runs.
_function: Callable[[Any], Any]


class ProcessPool:
    def __init__(self, function: Callable[[Any], Any], processes: int) -> None:
        self._function = function
        self._processes = processes
        self._finished: SimpleQueue[Future[Any]] = SimpleQueue()
        # Nothing is ever sent. The system closes our end when this process dies, however that happens.
        self._lifeline, self._our_end = Pipe(duplex=False)
        self._executor = self._start()

    def room(self) -> int:
        return 2 * self._processes

    def submit(self, job: Any) -> Future[Any]:
        try:
            future = self._executor.submit(_run, job)
        except BrokenProcessPool:
            self.close()
            self._executor = self._start()
            future = self._executor.submit(_run, job)
        future.add_done_callback(self._finished.put)
        return future

    def next_finished(self) -> Future[Any]:
        return self._finished.get()

    def outcome(self, ticket: Future[Any]) -> Any:
        try:
            return ticket.result()
        except BrokenProcessPool as error:
            raise WorkerDiedError from error

    def close(self) -> None:
        self._executor.shutdown(kill_workers=True)

    def _start(self) -> ProcessPoolExecutor:
        arguments = self._function, self._lifeline
        return ProcessPoolExecutor(self._processes, initializer=_set_up, initargs=arguments, env=_ONE_THREAD)


def _set_up(function: Callable[[Any], Any], lifeline: Connection) -> None:
    global _function
    _function = function
    # Ctrl-C reaches every process of the terminal, and is the parent's to deal with.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, args=[lifeline], daemon=True).start()


def _exit_with_parent(lifeline: Connection) -> None:
    """A parent that is killed cannot stop its workers."""
    with suppress(EOFError, OSError):
        lifeline.recv_bytes()
    os._exit(1)


def _run(job: Any) -> Any:
    return _function(job)
