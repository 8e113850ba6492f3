"""Ending a live run cleanly on a signal."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def stop_on_signals() -> Iterator[threading.Event]:
    """SIGTERM or Ctrl-C sets the event, so that the batch in hand is finished. A second aborts."""
    stop, is_stopping = threading.Event(), False

    def handle(*_: object) -> None:
        nonlocal is_stopping
        if is_stopping:
            raise KeyboardInterrupt
        is_stopping = True
        # This thread may have been interrupted in `stop.wait`, holding the lock that `set` takes.
        threading.Thread(target=stop.set).start()

    on_main_thread = threading.current_thread() is threading.main_thread()
    signals = (signal.SIGINT, signal.SIGTERM) if on_main_thread else ()
    earlier = {number: signal.signal(number, handle) for number in signals}
    try:
        yield stop
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
