"""A subscription that adapts to whoever publishes."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from landprior_ros.messages.common import Message
from landprior_ros.nodes.messages import message_class
from landprior_ros.nodes.process import steady_clock
from landprior_ros.nodes.settings import Reliability

RECHECK_SECONDS = 0.25


class _Offer(NamedTuple):
    kind: str
    reliable: bool
    latched: bool


class MatchingSubscription:
    """Takes the publishers' message type and QoS, also when they appear later or restart.

    It is reliable wherever it can be: a best-effort reader loses most large images.
    """

    def __init__(
        self,
        node: Node,
        topic: str,
        kinds: Sequence[str],
        callback: Callable[[Message], None],
        depth: int = 1,
        take_latched: bool = False,
        reliability: Reliability = "auto",
    ) -> None:
        self.topic = node.resolve_topic_name(topic)
        self._node, self._name, self._kinds, self._callback = node, topic, kinds, callback
        self._depth, self._take_latched, self._reliability = depth, take_latched, reliability
        kind = kinds[-1] if "/compressed" in self.topic else kinds[0]
        self._subscribe(_Offer(kind, reliability != "best_effort", False))
        self._timer = node.create_timer(RECHECK_SECONDS, self._follow, clock=steady_clock())

    @property
    def is_published(self) -> bool:
        return bool(self._node.count_publishers(self.topic))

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

    def destroy(self) -> None:
        self._node.destroy_timer(self._timer)
        self._node.destroy_subscription(self._subscription)

    def _published_by_another(self, topic: str) -> bool:
        own = self._node.get_name(), self._node.get_namespace()
        publishers = self._node.get_publishers_info_by_topic(topic)
        return any((p.node_name, p.node_namespace) != own for p in publishers)

    def _follow(self) -> None:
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
        kind = message_class(offer.kind)
        self._offer = offer
        self._subscription = self._node.create_subscription(kind, self._name, self._callback, qos)
