"""A subscription that adapts to whoever publishes, and knows what is wrong with its topic."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from landprior_ros.errors import InputError
from landprior_ros.messages.common import Message, stamp_of
from landprior_ros.nodes.messages import message_class
from landprior_ros.nodes.parameters import Reliability
from landprior_ros.nodes.stamp_cache import MAX_MESSAGES, StampCache

try:
    from rclpy.event_handler import SubscriptionEventCallbacks
except ImportError:  # Humble
    from rclpy.qos_event import SubscriptionEventCallbacks

RECEIVING = 5  # messages that may wait in DDS for the executor, which only passes them on


class _Offer(NamedTuple):
    kind: str
    reliable: bool
    latched: bool


class MatchingSubscription:
    """Takes the publishers' message type and QoS; `follow` keeps up with them.

    It is reliable wherever it can be: a best-effort reader loses most large images.
    Without a `callback`, messages go to `cache`, where `partner_of` finds them.
    """

    def __init__(
        self,
        node: Node,
        topic: str,
        kinds: Sequence[str],
        queue: int,
        callback: Callable[[Message], None] | None = None,
        on_lost: Callable[[Any], None] | None = None,
        take_latched: bool = False,
        reliability: Reliability = "auto",
    ) -> None:
        self.topic = node.resolve_topic_name(topic)
        self.is_remapped = self.topic != node.resolve_topic_name(topic, only_expand=True)
        self.cache = StampCache(queue)
        self.latest: Message = None
        self._node = node
        self._name = topic
        self._kinds = kinds
        self._depth = max(RECEIVING, queue)
        self._callback = callback or self.cache.add
        self._on_lost = on_lost
        self._take_latched = take_latched
        self._reliability = reliability
        self._repeated: deque[int] = deque(maxlen=max(MAX_MESSAGES, queue))  # stamps
        kind = kinds[-1] if "/compressed" in self.topic else kinds[0]
        self._subscribe(_Offer(kind, reliability != "best_effort", False))

    @property
    def is_connected(self) -> bool:
        """Whether the user means it to be used: it is remapped, or it has or had a publisher."""
        heard = self.latest is not None
        return heard or self.is_remapped or bool(self._node.count_publishers(self.topic))

    def partner_of(
        self,
        other: "MatchingSubscription",
        stamp_ns: int,
        timeout: float,
        slop_ns: int = 0,
        reach_ns: int = 0,
    ) -> Message:
        """The cached message that belongs to `other`'s of this stamp. See `StampCache.nearest`."""
        other.check_stamp(stamp_ns)
        partner = self.cache.nearest(stamp_ns, timeout, slop_ns, max(slop_ns, reach_ns))
        if partner is not None:
            self.check_stamp(stamp_of(partner))
            return partner
        if self.latest is not None:
            self.check_stamp(stamp_of(self.latest))
        unpaired = f"{self.topic} is late, or its stamps never pair with those of {other.topic}"
        raise InputError(self.problem() or unpaired)

    def check_stamp(self, stamp_ns: int) -> None:
        """Refuse one that does not tell this topic's frames apart."""
        if stamp_ns <= 0:
            raise InputError(f"the stamps of {self.topic} are zero, so nothing can be paired")
        if stamp_ns in self._repeated:
            raise InputError(f"{self.topic} repeats its stamps, so those frames cannot be paired")

    def problem(self) -> str | None:
        """Why nothing can arrive, as far as the ROS graph tells."""
        publishers = self._node.get_publishers_info_by_topic(self.topic)
        offered = {p.topic_type for p in publishers}
        if offered & set(self._kinds):
            reliable = any(
                p.qos_profile.reliability == ReliabilityPolicy.RELIABLE for p in publishers
            )
            if self._reliability == "reliable" and not reliable:
                return f"incompatible QoS: {self.topic} is best effort; set reliability to auto"
            return None
        if offered:
            return f"{self.topic} carries {', '.join(offered)}, not {self._kinds[0]}"
        others = [
            name
            for name, kinds in self._node.get_topic_names_and_types()
            if set(kinds) & set(self._kinds) and self._published_by_another(name)
        ]
        return f"nobody publishes {self.topic}" + (
            f"; there is {', '.join(others)}" if others else ""
        )

    def follow(self) -> None:
        """Subscribe anew if the publishers have changed."""
        publishers = self._node.get_publishers_info_by_topic(self.topic)
        if publishers := [p for p in publishers if p.topic_type in self._kinds]:
            profiles = [p.qos_profile for p in publishers]
            reliable = all(p.reliability == ReliabilityPolicy.RELIABLE for p in profiles)
            reliable = reliable if self._reliability == "auto" else self._offer.reliable
            latched = all(p.durability == DurabilityPolicy.TRANSIENT_LOCAL for p in profiles)
            offer = _Offer(publishers[0].topic_type, reliable, latched and self._take_latched)
            if offer != self._offer:
                self._node.destroy_subscription(self._subscription)
                self._subscribe(offer)

    def destroy(self) -> None:
        self._node.destroy_subscription(self._subscription)

    def _receive(self, message: Message) -> None:
        stamp_ns = stamp_of(message)
        same_stamp = self.latest is not None and stamp_ns == stamp_of(self.latest)
        if same_stamp and message != self.latest:  # a copy cannot be taken for another frame
            self._repeated.append(stamp_ns)
        self.latest = message
        self._callback(message)

    def _published_by_another(self, topic: str) -> bool:
        own = self._node.get_name(), self._node.get_namespace()
        publishers = self._node.get_publishers_info_by_topic(topic)
        return any((p.node_name, p.node_namespace) != own for p in publishers)

    def _subscribe(self, offer: _Offer) -> None:
        qos = QoSProfile(
            depth=self._depth,
            reliability=ReliabilityPolicy.RELIABLE
            if offer.reliable
            else ReliabilityPolicy.BEST_EFFORT,
            durability=DurabilityPolicy.TRANSIENT_LOCAL
            if offer.latched
            else DurabilityPolicy.VOLATILE,
        )
        events = SubscriptionEventCallbacks(message_lost=self._on_lost)
        self._offer = offer
        self._subscription = self._node.create_subscription(
            message_class(offer.kind), self._name, self._receive, qos, event_callbacks=events
        )
