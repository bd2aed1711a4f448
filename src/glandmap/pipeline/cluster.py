"""Workers on a dask cluster that shares its files with this machine."""

import ctypes
import logging
import math
import os
import platform
import secrets
import socket
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

import cv2
from distributed import Client, Future, KilledWorker, Worker, WorkerPlugin, get_worker
from distributed.comm.addressing import get_address_host_port
from distributed.utils import silence_logging_cmgr

from glandmap.errors import FileError, GlandmapError, UsageError
from glandmap.pipeline.executor import SlideJob, WorkerDiedError

_CONNECT_SECONDS = 10
_RECOUNT_SECONDS = 2.0
# M_TRIM_THRESHOLD and M_MMAP_THRESHOLD, at the values that glibc reaches by itself in other processes.
_GLIBC_THRESHOLDS = {-1: 2**26, -3: 2**25}

_log = logging.getLogger(__name__)


class _Resident(WorkerPlugin):
    """Holds the function on every worker, also on those that join or restart later."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self.function = function

    def setup(self, worker: Worker) -> None:
        # Left alone, OpenCV starts a thread for each core of the node in every worker on it.
        cv2.setNumThreads(1)
        # Dask makes glibc hand every array back to the system at once, which slows mapping by a third.
        if platform.libc_ver()[0] == "glibc":
            for parameter, size_bytes in _GLIBC_THRESHOLDS.items():
                ctypes.CDLL(None).mallopt(parameter, size_bytes)


class ClusterPool:
    def __init__(self, function: Callable[[Any], Any], address: str, shared: Sequence[Path]) -> None:
        self._address = address
        self._shared = shared
        self._name = f"glandmap-{secrets.token_hex(8)}"
        self._finished: SimpleQueue[Future[Any]] = SimpleQueue()
        self._threads: int | None = None
        self._counted_at = -math.inf
        self._client = _connect(address)
        try:
            self._client.register_plugin(_Resident(function), name=self._name)
        except Exception as error:  # Dask passes on whatever a worker raised.
            self.close()
            raise self._fault(error) from error

    def room(self) -> int:
        """Count the workers now and then, as a batch system adds and removes them."""
        if time.monotonic() - self._counted_at > _RECOUNT_SECONDS:
            try:
                threads = sum(self._client.nthreads().values())
            except Exception as error:
                raise self._fault(error) from error
            if threads == 0 and self._threads != 0:
                _log.warning("Waiting for workers to join %s", self._address)
            self._threads, self._counted_at = threads, time.monotonic()
        return 2 * (self._threads or 1)

    def submit(self, job: SlideJob) -> Future[Any]:
        visible = list(filter(os.path.exists, [job.path, *self._shared]))
        future = self._client.submit(_run, self._name, job, visible, key=f"slide-{secrets.token_hex(8)}")
        future.add_done_callback(self._finished.put)
        return future

    def next_finished(self) -> Future[Any] | None:
        try:
            return self._finished.get(timeout=_RECOUNT_SECONDS)
        except Empty:
            self.room()
            return None

    def outcome(self, ticket: Future[Any]) -> Any:
        try:
            return ticket.result()
        except KilledWorker as error:
            raise WorkerDiedError from error
        except Exception as error:
            raise self._fault(error) from error
        finally:
            ticket.release()

    def close(self) -> None:
        # The scheduler may be gone. Then there is nothing to tidy, and dask's tracebacks add nothing.
        with silence_logging_cmgr(logging.CRITICAL):
            with suppress(Exception):
                self._client.unregister_worker_plugin(self._name)
            self._client.close()

    def _fault(self, error: Exception) -> GlandmapError:
        if self._client.status != "running":
            return GlandmapError(f"the scheduler at {self._address} is gone; run the command again to go on")
        return GlandmapError(
            f"the cluster at {self._address} cannot do the work ({type(error).__name__}: {error}). "
            "Its scheduler and workers need the same versions of Python and glandmap as this machine."
        )


def _connect(address: str) -> Client:
    try:
        # Given no address, dask would start a cluster of its own.
        get_address_host_port(address)
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (ValueError, TypeError) as error:
        raise UsageError(f"{address!r} is not a scheduler's address, such as tcp://head-node:8786") from error
    except OSError as error:
        raise GlandmapError(f"no dask scheduler answers at {address}") from error


def _run(name: str, job: SlideJob, visible_to_client: Iterable[Path]) -> Any:
    for path in visible_to_client:
        if not path.exists():
            unseen = "it" if path == job.path else path
            return FileError(
                job.path,
                f"the worker on {socket.gethostname()} cannot see {unseen}; "
                "workers need the slides and the output folder at the same paths as this machine",
            )
    resident: Any = get_worker().plugins[name]
    return resident.function(job)
