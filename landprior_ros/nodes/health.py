"""A camera's diagnostics: its speed, what is in use and, when something is missing, why."""

import threading
import time
from collections import deque
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus, KeyValue

STALE_SECONDS = 3.0  # also as long as discovery may take
SHOWN_SECONDS = 2.5  # after a problem was last seen
REPEAT_SECONDS = 10.0  # between two log lines of the same problem
WINDOW = 100  # frames
MAX_PROBLEMS = 20


class Health:
    def __init__(self, logger: Any, camera: str) -> None:
        self.processed = 0
        self.dropped = 0
        self.lost = 0
        self._logger = logger
        self._prefix = f"{camera}: " if camera else ""
        self._lock = threading.Lock()
        self._frames: deque[tuple[float, float, float]] = deque(maxlen=WINDOW)
        self._problems: dict[str, tuple[float, float]] = {}  # when each was logged, and last seen
        self._facts: dict[str, str] = {}
        self._logged: set[tuple[str, str]] = set()
        self._heard_at = time.monotonic()

    @property
    def is_silent(self) -> bool:
        return time.monotonic() - self._heard_at > STALE_SECONDS

    def heard(self) -> None:
        self._heard_at = time.monotonic()

    def frame_done(self, arrived: float, started: float) -> None:
        with self._lock:
            self._frames.append((arrived, started, time.monotonic()))
            self.processed += 1

    def note(self, **facts: str) -> None:
        """What is no fault: it stands until it is replaced, and is logged the first time.

        `mode` is the status's message while there is no problem.
        """
        with self._lock:
            self._facts |= facts
        if new := [fact for fact in facts.items() if fact not in self._logged]:
            self._logged.update(new)
            self._logger.info(self._prefix + "; ".join(f"{key}: {value}" for key, value in new))

    def warn(self, problem: str) -> None:
        now = time.monotonic()
        with self._lock:
            known = {p: at for p, at in self._problems.items() if now - at[0] < REPEAT_SECONDS}
            if problem in known:
                known[problem] = known[problem][0], now
            elif len(known) < MAX_PROBLEMS:
                known[problem] = now, now
                self._logger.warning(self._prefix + problem)
            self._problems = known

    def status(self, name: str, facts: dict[str, str]) -> DiagnosticStatus:
        now = time.monotonic()
        with self._lock:
            problems = [p for p, (_, seen) in self._problems.items() if now - seen < SHOWN_SECONDS]
            arrived, started, ended = np.reshape(self._frames, (-1, 3)).T
            values = facts | self._facts
        counts = {"answered": self.processed, "dropped": self.dropped, "lost": self.lost}
        values |= {key: str(count) for key, count in counts.items()}
        if len(ended) > 1:
            span = (now if self.is_silent else ended[-1]) - ended[0]
            values["rate_hz"] = f"{(len(ended) - 1) / span:.1f}"
            for title, since in (("processing", started), ("latency", arrived)):
                for percent in (50, 99):
                    milliseconds = 1e3 * np.percentile(ended - since, percent)
                    values[f"{title}_ms_p{percent}"] = f"{milliseconds:.1f}"
        return DiagnosticStatus(
            level=DiagnosticStatus.WARN if problems else DiagnosticStatus.OK,
            name=name,
            message=" | ".join(problems) or values.get("mode", "starting"),
            values=[KeyValue(key=key, value=value) for key, value in values.items()],
        )
