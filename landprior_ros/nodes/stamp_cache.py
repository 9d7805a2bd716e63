"""A topic's recent messages, to be paired with another topic's by their stamps."""

import threading

from message_filters import Cache, SimpleFilter
from rclpy.clock import ClockType
from rclpy.time import Time

from landprior_ros.messages.common import LIVE_NS, Message, nearest_to, stamp_of

MAX_BYTES = 128 << 20  # of images or scans
MIN_MESSAGES = 4
MAX_MESSAGES = 100


class StampCache:
    """Unlike a synchroniser it can give up, so that a missing partner stops nothing."""

    def __init__(self, least: int = 0) -> None:
        """It has room for `least` messages, however large they are."""
        self._least = max(least, MIN_MESSAGES)
        self._changed = threading.Condition()
        self._size = self._least
        self._cache = Cache(SimpleFilter(), self._size)
        self._newest = 0
        self._paired_last = True

    def add(self, message: Message) -> None:
        if (stamp_ns := stamp_of(message)) <= 0:
            return
        fitting = MAX_BYTES // max(len(getattr(message, "data", ())), 1)
        size = max(self._least, min(fitting, MAX_MESSAGES))
        with self._changed:
            jumped_back = stamp_ns < self._newest
            if jumped_back or not size / 2 < self._size < 2 * size:
                self._size = size
                self._keep([] if jumped_back else self._between(0, self._newest))
            self._cache.add(message)
            self._newest = stamp_ns
            self._changed.notify_all()

    def nearest(self, stamp_ns: int, timeout: float, slop_ns: int, reach_ns: int) -> Message:
        """Waits for a message within the slop, then takes the nearest within reach, or None.

        A topic that was never going to pair is not waited for, or it would slow every frame down.
        """
        with self._changed:
            expected = self._paired_last or 0 < stamp_ns - self._newest < LIVE_NS
            self._paired_last = bool(
                self._changed.wait_for(
                    lambda: self._between(stamp_ns - slop_ns, stamp_ns + slop_ns),
                    timeout * expected,
                )
            )
            partner = nearest_to(stamp_ns, self._between(stamp_ns - reach_ns, stamp_ns + reach_ns))
            if partner:  # stamps are asked for in order, so what is older is of no more use
                self._keep(self._between(stamp_of(partner), self._newest))
        return partner

    def _between(self, first_ns: int, last_ns: int) -> list[Message]:
        ends = (max(first_ns, 0), last_ns)
        return self._cache.getInterval(
            *(Time(nanoseconds=end, clock_type=ClockType.ROS_TIME) for end in ends)
        )

    def _keep(self, messages: list[Message]) -> None:
        self._cache = Cache(SimpleFilter(), self._size)
        for message in messages:
            self._cache.add(message)
