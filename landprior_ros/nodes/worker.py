"""The thread that does a camera's work, so that the executor is always free to receive."""

import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future

from landprior_ros.messages.common import Message


class Worker:
    """At most `queue` messages wait. When one more comes, the oldest is dropped."""

    def __init__(self, work: Callable[[Message, float], None], queue: int) -> None:
        """`work` gets a message, and the monotonic time at which it arrived."""
        self._work = work
        self._stopping = False
        self._waiting: deque[tuple[Message, float]] = deque(maxlen=queue)
        self._changed = threading.Condition()
        self._outcome: Future[None] = Future()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def offer(self, message: Message) -> bool:
        """Whether it displaced another. A fault of the work is raised here: none is silent."""
        if self._outcome.done():
            self._outcome.result()
        with self._changed:
            full = len(self._waiting) == self._waiting.maxlen
            self._waiting.append((message, time.monotonic()))
            self._changed.notify()
        return full

    def stop(self) -> None:
        with self._changed:
            self._stopping = True
            self._changed.notify()
        self._thread.join()

    def _serve(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._stopping)
                if self._stopping:
                    return
                job = self._waiting.popleft()
            try:
                self._work(*job)
            except Exception as error:
                self._outcome.set_exception(error)
                return
