"""The lifecycle, the parameters, the models and the diagnostics of both nodes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from vision_msgs.msg import LabelInfo

from landprior_ros.errors import InputError
from landprior_ros.messages.common import Message, header
from landprior_ros.messages.detections import label_info
from landprior_ros.model.session import OpenModel, open_model
from landprior_ros.nodes.camera_stream import CameraStream
from landprior_ros.nodes.messages import LATCHED, make
from landprior_ros.nodes.parameters import NodeSettings, Parameters
from landprior_ros.nodes.process import Process, steady_clock
from landprior_ros.nodes.tf_buffer import TfBuffer
from landprior_ros.perception.pipeline import Pipeline

SUCCESS = TransitionCallbackReturn.SUCCESS
FAILURE = TransitionCallbackReturn.FAILURE
REPORT_SECONDS = 1.0


class PerceptionNode(LifecycleNode, ABC):
    """Configuring loads the models, which all cameras share; activating subscribes to them."""

    NAME: str
    LABELS: str  # the topic of its LabelInfo
    SCHEMA: type[NodeSettings]
    STREAM: Callable[[Any, str], CameraStream]

    def __init__(self) -> None:
        super().__init__(self.NAME, allow_undeclared_parameters=True)
        # That of `model` comes first. Replaced whole, so that the cameras' threads need no lock.
        self.models: Sequence[Any] = ()
        self._opened: dict[str, OpenModel] = {}
        self._reporting = None
        self._settings = Parameters(self, self.SCHEMA, self._reconfigure)
        settings = self.settings
        uses_tf = settings.target_frame or settings.fixed_frame or settings.base_frame
        self.tf = TfBuffer(self if uses_tf else None)
        self._streams = [type(self).STREAM(self, camera) for camera in settings.cameras]
        self._label_info = self.create_lifecycle_publisher(LabelInfo, self.LABELS, LATCHED)
        self._diagnostics = self.create_lifecycle_publisher(DiagnosticArray, "/diagnostics", 10)

    @abstractmethod
    def load(self, settings: Any, opened: Callable[[str], OpenModel]) -> Sequence[Any]:
        """The models that these settings name, or an InputError."""

    @abstractmethod
    def new_pipeline(self, models: Sequence[Any]) -> Pipeline: ...

    @classmethod
    def serve(cls) -> None:
        """Run the node until it is told to end."""
        process = Process()

        def spin() -> None:
            node = cls()
            if node.settings.autostart:
                if node.trigger_configure() != SUCCESS:
                    raise InputError("cannot start without a model")
                node.trigger_activate()
            process.spin_until(node, lambda: False)

        process.run(cls.NAME, spin)

    @property
    def settings(self) -> Any:
        return self._settings.current

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        try:
            self._load(self.settings, {})
        except InputError as error:
            self.get_logger().error(str(error))
            return FAILURE
        return super().on_configure(state)

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        outcome = super().on_activate(state)
        for stream in self._streams:
            stream.start()
        self._reporting = self.create_timer(REPORT_SECONDS, self._report, clock=steady_clock())
        self._announce()
        return outcome

    def on_deactivate(self, state: LifecycleState | None) -> TransitionCallbackReturn:
        for stream in self._streams:
            stream.stop()
        if self._reporting:
            self.destroy_timer(self._reporting)
        self._reporting = None
        return super().on_deactivate(state)

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        self.on_deactivate(state)
        for stream in self._streams:
            stream.release_models()
        self.models = ()
        self._opened = {}
        return SUCCESS

    on_shutdown = on_cleanup

    def destroy_node(self) -> None:
        self.on_deactivate(None)
        super().destroy_node()

    def _load(self, settings: NodeSettings, opened: dict[str, OpenModel]) -> None:
        """Files that are in `opened` are not read again."""

        def open_once(name: str) -> OpenModel:
            if name not in opened:
                opened[name] = open_model(name, settings.threads or None, settings.device)
            return opened[name]

        models = self.load(settings, open_once)
        self.new_pipeline(models)  # refuses models that do not go together
        for model in models:
            model.warm_up()  # and a file that opens but cannot run
        self.models = models
        self._opened = opened

    def _reconfigure(self, settings: NodeSettings, changed: set[str]) -> None:
        if self.models:
            same_files = changed.isdisjoint({"model", "device", "threads"})
            self._load(settings, self._opened if same_files else {})
            self._announce()

    def _announce(self) -> None:
        if self._reporting:
            thresholds = self.models[0].thresholds
            names = list(thresholds)
            self._label_info.publish(label_info(make, self._now(), names, min(thresholds.values())))
            self.get_logger().info(f"finding {', '.join(names)} on {self.models[0].model.provider}")

    def _report(self) -> None:
        report = DiagnosticArray(header=self._now())
        opened = self.models[0].model
        facts = {"model": opened.origin, "provider": opened.provider}
        for stream in self._streams:
            if stream.health.is_silent:
                stream.health.warn(stream.explain_silence())
            name = f"{self.get_fully_qualified_name()} {stream.camera}".strip()
            report.status.append(stream.health.status(name, facts))
        self._diagnostics.publish(report)

    def _now(self) -> Message:
        return header(make, self.get_clock().now().nanoseconds, "")
