"""The lifecycle, the parameters, the model and the diagnostics of both nodes."""

from collections.abc import Callable
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from vision_msgs.msg import LabelInfo

from landprior_ros.errors import InputError
from landprior_ros.messages.common import header
from landprior_ros.messages.detections import label_info
from landprior_ros.model.session import OpenModel, open_model
from landprior_ros.nodes.channel import Channel
from landprior_ros.nodes.messages import LATCHED, make
from landprior_ros.nodes.parameters import Parameters
from landprior_ros.nodes.process import Process, steady_clock
from landprior_ros.nodes.settings import NodeSettings

SUCCESS, FAILURE = TransitionCallbackReturn.SUCCESS, TransitionCallbackReturn.FAILURE
REPORT_SECONDS = 1.0


class PerceptionNode(LifecycleNode):
    """Configuring loads the model, which all cameras share; activating subscribes to them."""

    def __init__(
        self,
        name: str,
        schema: type[NodeSettings],
        model_class: Callable[[OpenModel, float | None], Any],
        channel_class: Callable[[Any, str], Channel],
        labels_topic: str,
    ) -> None:
        super().__init__(name)
        self.model: Any = None  # replaced whole, so that the cameras' threads need no lock
        self.target_frame: Any = None
        self._model_class, self._reporting = model_class, None
        self._settings = Parameters(self, schema, self._reconfigure)
        self._channels = [channel_class(self, camera) for camera in self.settings.cameras]
        self._label_info = self.create_publisher(LabelInfo, labels_topic, LATCHED)
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        if self.settings.target_frame:
            from landprior_ros.nodes.target_frame import TargetFrame  # tf2 is slow to import

            self.target_frame = TargetFrame(self, self.settings.target_frame)

    @property
    def settings(self) -> Any:
        return self._settings.current

    def autostart(self) -> None:
        if self.settings.autostart:
            if self.trigger_configure() != SUCCESS:
                raise InputError("cannot start without a model")
            self.trigger_activate()

    def on_configure(self, _: LifecycleState) -> TransitionCallbackReturn:
        try:
            self._load(self.settings)
        except InputError as error:
            self.get_logger().error(str(error))
            return FAILURE
        return SUCCESS

    def on_activate(self, _: LifecycleState) -> TransitionCallbackReturn:
        for channel in self._channels:
            channel.start()
        self._reporting = self.create_timer(REPORT_SECONDS, self._report, clock=steady_clock())
        self._announce()
        return SUCCESS

    def on_deactivate(self, _: LifecycleState | None) -> TransitionCallbackReturn:
        for channel in self._channels:
            channel.stop()
        if self._reporting:
            self.destroy_timer(self._reporting)
        self._reporting = None
        return SUCCESS

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        self.on_deactivate(state)
        self.model = None
        return SUCCESS

    on_shutdown = on_cleanup

    def destroy_node(self) -> None:
        self.on_deactivate(None)
        super().destroy_node()

    def _load(self, settings: NodeSettings, opened: OpenModel | None = None) -> None:
        opened = opened or open_model(settings.model, settings.threads or None, settings.device)
        model = self._model_class(opened, settings.threshold if settings.threshold >= 0 else None)
        model.warm_up()  # also refuses a file that opens but cannot run
        self.model = model

    def _reconfigure(self, settings: NodeSettings, changed: set[str]) -> None:
        if self.model:
            same = changed.isdisjoint({"model", "device", "threads"})
            self._load(settings, self.model.model if same else None)
            self._announce()

    def _announce(self) -> None:
        if self._reporting:
            card, stamped = self.model.card, header(make, self.get_clock().now().nanoseconds, "")
            self._label_info.publish(label_info(make, stamped, card, self.model.threshold))
            self.get_logger().info(
                f"finding {', '.join(card.names)} on {self.model.model.provider}"
            )

    def _report(self) -> None:
        report = DiagnosticArray(header=header(make, self.get_clock().now().nanoseconds, ""))
        facts = {"model": self.model.model.origin, "provider": self.model.model.provider}
        for channel in self._channels:
            if channel.health.is_silent:
                channel.health.complain(channel.explain_silence())
            name = f"{self.get_fully_qualified_name()} {channel.camera}".strip()
            report.status.append(channel.health.status(name, facts))
        self._diagnostics.publish(report)


def serve(name: str, *parts: Any) -> None:
    """Run a PerceptionNode of these arguments until it is told to end."""
    process = Process()

    def spin() -> None:
        node = PerceptionNode(name, *parts)
        node.autostart()
        process.spin_until(node, lambda: False)

    process.run(name, spin)
