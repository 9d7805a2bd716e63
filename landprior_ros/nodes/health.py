"""`/diagnostics`: how fast a node works and, when nothing comes out, why."""

import time
from collections import deque
from collections.abc import Callable

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from landprior_ros.nodes.process import steady_clock

REPORT_SECONDS = 1.0
STALE_SECONDS = 3.0  # also as long as discovery may take
REPEAT_SECONDS = 10.0  # between two log lines of the same problem
WINDOW = 100  # frames


class Health:
    def __init__(self, node: Node, explain_silence: Callable[[], str]) -> None:
        self.facts: dict[str, str] = {}
        self._node, self._explain_silence = node, explain_silence
        self._frames: deque[tuple[float, float]] = deque(maxlen=WINDOW)  # ended at, and took
        self._logged: dict[str, float] = {}
        self._problem, self._problem_at = "", -np.inf
        self._last_frame_at = time.monotonic()
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._timer = node.create_timer(REPORT_SECONDS, self._report, clock=steady_clock())

    def frame_done(self, started: float) -> None:
        self._last_frame_at = time.monotonic()
        self._frames.append((self._last_frame_at, self._last_frame_at - started))

    def complain(self, problem: str) -> None:
        now = time.monotonic()
        self._problem, self._problem_at = problem, now
        self._logged = {text: at for text, at in self._logged.items() if now - at < REPEAT_SECONDS}
        if problem not in self._logged and len(self._logged) < WINDOW:
            self._logged[problem] = now
            self._node.get_logger().warning(problem)

    def destroy(self) -> None:
        self._node.destroy_timer(self._timer)
        self._node.destroy_publisher(self._publisher)

    def _report(self) -> None:
        now = time.monotonic()
        if now - max(self._last_frame_at, self._problem_at) > STALE_SECONDS:
            self.complain(self._explain_silence())
        troubled = now - self._problem_at <= STALE_SECONDS + REPORT_SECONDS
        values = dict(self.facts)
        if len(self._frames) > 1:
            ended, took = np.array(self._frames).T
            values["rate_hz"] = f"{(len(ended) - 1) / (now - ended[0]):.1f}"
            values |= {
                f"processing_ms_p{p}": f"{1e3 * np.percentile(took, p):.1f}" for p in (50, 99)
            }
        status = DiagnosticStatus(
            level=DiagnosticStatus.WARN if troubled else DiagnosticStatus.OK,
            name=self._node.get_fully_qualified_name(),
            message=self._problem if troubled else "detecting" if self._frames else "starting",
            values=[KeyValue(key=key, value=value) for key, value in values.items()],
        )
        report = DiagnosticArray(status=[status])
        report.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(report)
