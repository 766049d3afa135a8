"""Running an iterator ahead of its consumer, in a thread."""

import queue
import threading
from collections.abc import Generator, Iterator
from typing import TypeVar

T = TypeVar("T")


def prefetched(items: Iterator[T], depth: int) -> Generator[T, None, None]:
    """The same items and errors in the same order, with up to `depth` made in advance."""
    ready: queue.SimpleQueue[tuple[T] | BaseException] = queue.SimpleQueue()
    room = threading.Semaphore(depth)
    closed = threading.Event()

    def produce() -> None:
        try:
            while room.acquire() and not closed.is_set():
                ready.put((next(items),))
        except BaseException as error:  # StopIteration too
            ready.put(error)

    producer = threading.Thread(target=produce, name="nmt-inputters prefetch", daemon=True)
    producer.start()
    try:
        while not isinstance(result := ready.get(), BaseException):
            room.release()
            yield result[0]
        if not isinstance(result, StopIteration):
            raise result
    finally:
        closed.set()
        room.release()
        # The garbage collector may close this generator from any thread, the producer included.
        if producer is not threading.current_thread():
            producer.join()
