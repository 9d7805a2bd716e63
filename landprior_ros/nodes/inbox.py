"""A topic's recent messages, to be paired with another topic's by their stamps."""

import threading

from message_filters import Cache, SimpleFilter
from rclpy.clock import ClockType
from rclpy.time import Time

from landprior_ros.messages.common import LIVE_NS, Message, nearest_to, stamp_of

PATIENCE = 0.15  # seconds that a partner is waited for
MAX_BYTES = 128 << 20  # of images
MIN_MESSAGES, MAX_MESSAGES = 4, 100


class Inbox:
    """Unlike a synchroniser it can give up, so that a missing partner stops nothing."""

    def __init__(self, least: int = 0) -> None:
        self._least, self._changed = max(least, MIN_MESSAGES), threading.Condition()
        self._cache, self._newest = Cache(SimpleFilter()), -1
        self._paired_last = True

    def add(self, message: Message) -> None:
        if stamp_of(message) < 0:  # which rclpy's Time refuses
            return
        fitting = MAX_BYTES // max(len(getattr(message, "data", ())), 1)
        size = max(self._least, min(fitting, MAX_MESSAGES))
        with self._changed:
            # Time that jumps back starts afresh, and so do much larger images.
            if stamp_of(message) < self._newest or size < self._cache.cache_size / 2:
                self._cache = Cache(SimpleFilter())
            self._cache.cache_size = max(size, len(self._cache.cache_msgs))
            self._cache.add(message)
            self._newest = stamp_of(message)
            self._changed.notify_all()

    def partner_of(self, stamp_ns: int, slop_ns: int = 0) -> Message:
        """The message nearest to the stamp, if one is within the slop or soon comes.

        A topic that was never going to pair is not waited for, or it would slow every frame down.
        """
        expected = self._paired_last or 0 < stamp_ns - self._newest < LIVE_NS
        ends = [
            Time(nanoseconds=max(stamp_ns + sign * slop_ns, 0), clock_type=ClockType.ROS_TIME)
            for sign in (-1, 1)
        ]
        with self._changed:
            near = self._changed.wait_for(
                lambda: self._cache.getInterval(*ends), PATIENCE * expected
            )
            if near:  # stamps are asked for in order, so what is older is of no more use
                done = next(i for i, m in enumerate(self._cache.cache_msgs) if m is near[0])
                del self._cache.cache_msgs[:done], self._cache.cache_times[:done]
        self._paired_last = bool(near)
        return nearest_to(stamp_ns, near)
