"""A worker's process. It reads its setup and then jobs from standard input, and ends when that closes."""

import logging
import os
import pickle
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from logging.handlers import QueueHandler
from queue import SimpleQueue

from kmm.base.process import quieten_tensorflow
from kmm.base.terminal import log, without_bars
from kmm.jobs.job import Kept
from kmm.jobs.plugins import dumps
from kmm.jobs.remote import Reply


def main() -> None:
    """Errors and warnings go back to the run. They may quote the data, and so enter no log of the worker's."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the run too, which stops its workers
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a plugin prints must not pass for a reply
    messages: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_listen, args=(messages,), daemon=True).start()
    records: SimpleQueue[logging.LogRecord] = SimpleQueue()
    log.addHandler(QueueHandler(records))
    log.propagate = False
    kept: Kept = {}
    with without_bars(), ExitStack() as held:
        failure = _set_up(messages.get(), held)
        while True:
            request = messages.get()
            try:
                if failure:
                    raise failure
                work, saved = pickle.loads(request)
                del request
                reply = dumps(Reply(work(saved, kept), None, saved.resumed, _warnings(records)))
            except Exception as error:
                reply = dumps(Reply(None, _portable(error), [], _warnings(records)))
            pickle.dump(reply, replies)
            replies.flush()


def _listen(messages: SimpleQueue[bytes]) -> None:
    """The input closes however its writer ends, even by being killed. A job under way must then write no more."""
    try:
        while True:
            messages.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)


def _set_up(setup: bytes, held: ExitStack) -> Exception | None:
    """Return any error, which is the reply to the first job."""
    try:
        with _unheard():
            prepare, plugins, context = pickle.loads(setup)
            prepare()
            quieten_tensorflow()
            plugins.install()
            held.enter_context(context())
    except Exception as error:
        return error
    return None


@contextmanager
def _unheard() -> Iterator[None]:
    """TensorFlow announces itself as it loads, whatever it is told. Once for a run is enough."""
    heard, nowhere = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 2)
    try:
        yield
    finally:
        os.dup2(heard, 2)


def _warnings(records: SimpleQueue[logging.LogRecord]) -> list[str]:
    return [records.get().getMessage() for _ in range(records.qsize())]


def _portable(error: Exception) -> Exception:
    """The error or, if it cannot be pickled, its words; with a note of where it was raised."""
    place = "".join(traceback.format_tb(error.__traceback__))
    try:
        error = pickle.loads(pickle.dumps(error))
    except Exception:
        error = RuntimeError(f"{type(error).__name__}: {error}")
    error.add_note(f"It was raised in a worker:\n{place}")
    return error


if __name__ == "__main__":
    main()
