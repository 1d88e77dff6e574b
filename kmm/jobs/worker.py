"""A local worker's process. It reads its setup and then jobs from standard input, and ends when that closes."""

import os
import pickle
import signal
import sys
import threading
from contextlib import suppress
from queue import SimpleQueue

from kmm.base.process import quieten_tensorflow
from kmm.jobs.remote import answer, set_up


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the run too, which stops its workers
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a plugin prints must not pass for an answer
    messages: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_listen, args=(messages,), daemon=True).start()
    quieten_tensorflow()
    setup = messages.get()
    # This loads the backend while the run still reads its data. An error comes again with the first job.
    with suppress(Exception):
        set_up(setup)
    while True:
        pickle.dump(answer(setup, messages.get()), answers)
        answers.flush()


def _listen(messages: SimpleQueue[bytes]) -> None:
    """The input closes however the run ends, even by being killed. A job under way must then write no more."""
    try:
        while True:
            messages.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)


if __name__ == "__main__":
    main()
