"""What tf2's buffer does, for recordings, which are read without ROS."""

from bisect import bisect_left, insort
from collections.abc import Iterable

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.messages.common import NANOSECONDS
from landprior_ros.messages.transforms import Transform, fixed_and_base

HISTORY_NS = 10 * NANOSECONDS
EXTRAPOLATION_NS = 50_000_000  # a recording's first image often comes just before its first pose


class TransformTree:
    def __init__(self, static: Iterable[Transform] = ()) -> None:
        self._static = {t.child: t for t in map(_plain, static) if _is_rigid(t)}
        self._moving: dict[str, list[tuple[int, Transform]]] = {}  # by child, in order of stamp

    def add(self, transform: Transform, stamp_ns: int) -> None:
        if _is_rigid(transform := _plain(transform)):
            history = self._moving.setdefault(transform.child, [])
            if history and stamp_ns < history[-1][0] - HISTORY_NS:  # the clock was set back
                history.clear()
            insort(history, (stamp_ns, transform))
            del history[: bisect_left(history, (history[-1][0] - HISTORY_NS,))]

    def lookup(self, parent: str, child: str, stamp_ns: int) -> Array | None:
        """The 4×4 matrix that takes the child's points to the parent, if they are connected."""
        of_parent = self._ancestors(parent, stamp_ns)
        for name, matrix in self._ancestors(child, stamp_ns).items():
            if name in of_parent:
                return np.linalg.solve(of_parent[name], matrix)
        return None

    def moving_above(self, frames: Iterable[str], stamp_ns: int) -> list[Transform]:
        """The transforms between these frames and their roots that are not static."""
        links = {link.child: link for frame in frames for link in self._chain(frame, stamp_ns)}
        return [link for child, link in links.items() if child not in self._static]

    def fixed_and_base(self, frame: str, stamp_ns: int) -> tuple[str, str]:
        return fixed_and_base([link.parent for link in self._chain(frame, stamp_ns)])

    def _ancestors(self, frame: str, stamp_ns: int) -> dict[str, Array]:
        """The matrix from this frame to itself and to each above it, nearest first."""
        matrices = {frame.lstrip("/"): np.eye(4)}
        for link in self._chain(frame, stamp_ns):
            matrices.setdefault(link.parent, link.matrix @ matrices[link.child])
        return matrices

    def _chain(self, frame: str, stamp_ns: int) -> list[Transform]:
        links: dict[str, Transform] = {}
        child = frame.lstrip("/")
        while child not in links and (link := self._static.get(child) or self._at(child, stamp_ns)):
            links[child] = link
            child = link.parent
        return list(links.values())

    def _at(self, child: str, stamp_ns: int) -> Transform | None:
        history = self._moving.get(child)
        if not history:
            return None
        later = min(max(bisect_left(history, (stamp_ns,)), 1), len(history) - 1)
        start_ns, start = history[max(later - 1, 0)]
        end_ns, end = history[later]
        if start == end and start_ns != end_ns:  # ROS 1 repeats static transforms on /tf
            return end
        if not start_ns - EXTRAPOLATION_NS <= stamp_ns <= end_ns + EXTRAPOLATION_NS:
            return None
        if start_ns == end_ns or start.parent != end.parent:
            return end
        share = (stamp_ns - start_ns) / (end_ns - start_ns)
        xyz = (1 - share) * np.array(start.xyz) + share * np.array(end.xyz)
        short_way = np.copysign(1, np.dot(start.xyzw, end.xyzw))
        xyzw = (1 - share) * short_way * np.array(start.xyzw) + share * np.array(end.xyzw)
        return Transform(end.parent, child, tuple(xyz), tuple(xyzw / np.linalg.norm(xyzw)))


def _plain(transform: Transform) -> Transform:
    """ROS 1's names may start with a slash."""
    return transform._replace(
        parent=transform.parent.lstrip("/"), child=transform.child.lstrip("/")
    )


def _is_rigid(transform: Transform) -> bool:
    """As in tf2, one with NaN or without a unit quaternion is ignored."""
    return abs(sum(v * v for v in transform.xyzw) - 1) < 0.01 and np.isfinite(sum(transform.xyz))
