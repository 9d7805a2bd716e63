"""How fast a camera's frames are answered and, when nothing comes out, why."""

import threading
import time
from collections import deque
from collections.abc import Callable

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus, KeyValue

STALE_SECONDS = 3.0  # also as long as discovery may take
SHOWN_SECONDS = 2.5  # after a problem was last seen
REPEAT_SECONDS = 10.0  # between two log lines of the same problem
WINDOW = 100  # frames
MAX_PROBLEMS = 20


class Health:
    def __init__(self, warn: Callable[[str], object]) -> None:
        self.answered = self.dropped = 0
        self._warn, self._lock = warn, threading.Lock()
        self._frames: deque[tuple[float, float, float]] = deque(maxlen=WINDOW)
        self._problems: dict[str, tuple[float, float]] = {}  # when each was logged, and last seen
        self._heard_at = time.monotonic()

    @property
    def is_silent(self) -> bool:
        return time.monotonic() - self._heard_at > STALE_SECONDS

    def heard(self) -> None:
        self._heard_at = time.monotonic()

    def frame_done(self, came: float, started: float) -> None:
        with self._lock:
            self._frames.append((came, started, time.monotonic()))
            self.answered += 1

    def complain(self, problem: str) -> None:
        now = time.monotonic()
        with self._lock:
            known = {p: at for p, at in self._problems.items() if now - at[0] < REPEAT_SECONDS}
            if problem in known:
                known[problem] = known[problem][0], now
            elif len(known) < MAX_PROBLEMS:
                known[problem] = now, now
                self._warn(problem)
            self._problems = known

    def status(self, name: str, facts: dict[str, str]) -> DiagnosticStatus:
        now = time.monotonic()
        with self._lock:
            problems = [p for p, (_, seen) in self._problems.items() if now - seen < SHOWN_SECONDS]
            came, started, ended = np.reshape(self._frames, (-1, 3)).T
        values = facts | {"answered": str(self.answered), "dropped": str(self.dropped)}
        if len(ended) > 1:
            span = (now if self.is_silent else ended[-1]) - ended[0]
            values["rate_hz"] = f"{(len(ended) - 1) / span:.1f}"
            for title, since in (("processing", started), ("latency", came)):
                for percent in (50, 99):
                    milliseconds = 1e3 * np.percentile(ended - since, percent)
                    values[f"{title}_ms_p{percent}"] = f"{milliseconds:.1f}"
        return DiagnosticStatus(
            level=DiagnosticStatus.WARN if problems else DiagnosticStatus.OK,
            name=name,
            message=" | ".join(problems) or ("detecting" if self.answered else "starting"),
            values=[KeyValue(key=key, value=value) for key, value in values.items()],
        )
