"""Starting and ending a node's process."""

import contextlib
import ctypes
import platform
import signal
import sys
from collections.abc import Callable

import rclpy
from rclpy.clock import Clock, ClockType
from rclpy.exceptions import ParameterException
from rclpy.executors import ExternalShutdownException, SingleThreadedExecutor
from rclpy.logging import get_logger
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from landprior_ros.cores import serial_blas
from landprior_ros.errors import InputError

M_TRIM_THRESHOLD = -1  # from malloc.h
M_MMAP_THRESHOLD = -3
POLL_SECONDS = 0.1
SWITCH_SECONDS = 0.001  # how long the executor may keep a camera's thread from the interpreter


class Stopped(Exception):  # noqa: N818 (not an error)
    """The user asked the process to end."""


def steady_clock() -> Clock:
    """For housekeeping, which must go on while simulated time stands still."""
    return Clock(clock_type=ClockType.STEADY_TIME)


def reuse_memory() -> None:
    """Keep freed images' pages. Faulting them in anew for each 1080p frame costs 10 ms."""
    if platform.libc_ver()[0] == "glibc":
        for option, size in ((M_MMAP_THRESHOLD, 32 << 20), (M_TRIM_THRESHOLD, 64 << 20)):
            ctypes.CDLL(None).mallopt(option, size)


class Process:
    """Ctrl-C only sets a flag, so that it never lands in the middle of a frame or a file."""

    def __init__(self) -> None:
        self._stopping = False
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: setattr(self, "_stopping", True))
        reuse_memory()
        sys.setswitchinterval(SWITCH_SECONDS)
        try:
            rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        except RuntimeError as error:  # a parameter file or an argument that ROS cannot parse
            sys.exit(f"error: {error}")
        self._executor = SingleThreadedExecutor()

    def spin_until(self, node: Node, done: Callable[[], bool], poll: float = POLL_SECONDS) -> None:
        self._executor.add_node(node)
        while not self._stopping and not done():
            self._executor.spin_once(poll)
        if self._stopping:
            raise Stopped

    def run(self, name: str, body: Callable[[], None]) -> None:
        """Bad input ends the process with one line and a non-zero status."""
        try:
            with contextlib.suppress(Stopped, ExternalShutdownException), serial_blas():
                body()
        except (InputError, ParameterException) as error:
            get_logger(name).fatal(str(error))
            sys.exit(1)
        finally:
            # A launch repeats the Ctrl-C, and by then Python may have taken our handler away.
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            for node in self._executor.get_nodes():
                node.destroy_node()
            rclpy.try_shutdown()
