"""Taking turns at a file or folder, between threads and between processes."""

import errno
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from weakref import WeakValueDictionary

from filelock import FileLock

# How NFS without its lock service, Lustre, SMB and FUSE mounts say that they have no locks.
_NO_LOCKS = frozenset({errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP})

_thread_locks: "WeakValueDictionary[Path, threading.RLock]" = WeakValueDictionary()
_registering = threading.Lock()


@contextmanager
def locked(lock_file: Path) -> Iterator[None]:
    """Hold a lock, which may nest. On a file system without locks, it holds within this process alone."""
    lock_file = lock_file.resolve()
    with _registering:
        thread_lock = _thread_locks.setdefault(lock_file, threading.RLock())
    with thread_lock, ExitStack() as held:
        try:
            # One object a path makes it re-entrant. A soft lock would outlive a run that is killed.
            held.enter_context(FileLock(lock_file, is_singleton=True, fallback_to_soft=False))
        except OSError as error:
            if error.errno not in _NO_LOCKS:
                raise
        yield
