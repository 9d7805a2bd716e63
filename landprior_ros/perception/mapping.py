"""Remembering landmarks: a lasting id for each and, with poses, a map of them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.perception import absence, fusion, parts
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.frame import Frame
from landprior_ros.perception.fusion import DRIFT, Estimate, Keyframes
from landprior_ros.perception.landmark_association import matches
from landprior_ros.perception.landmark_map import Entries, LandmarkMap
from landprior_ros.perception.landmarks import Landmarks
from landprior_ros.perception.table import NONE
from landprior_ros.perception.tracking import BOX_GAIN, FORGET_SECONDS, SHORTEST_STEP

MAX_LANDMARKS = 200  # in the map, and as many again that are not yet or no longer in it
CONFIRMING = 3  # sightings
MISS = 0.25  # of a sighting, that each frame in plain view without one takes back
GONE_SECONDS = 1.0  # in plain view without a sighting
LONGEST_STEP = 0.2  # seconds that one frame counts for
WAITING_SECONDS = 5.0  # for which an id outside the map is kept, if its bearing is known
SCORE_GAIN = 0.2
OUTLIER = 9.0  # the squared Mahalanobis distance, for each degree of freedom
MAX_CONFLICTS = 3  # outliers in a row, that mean that it or the fixed frame has moved
NOISE_GAIN = 0.1
ODOMETER_STEP = 0.1  # metres, so that jitter is not travel


class Mapper:
    """Never withholds or adds a landmark of a frame, or moves it in the image.

    If not `enabled`, every id is a new one. All is forgotten when time jumps back, when the fixed
    frame is another, and at a frame with no stamp.
    """

    def __init__(self, enabled: bool = True) -> None:
        self.enabled = enabled
        self.fixed_frame: str | None = None  # the map's, once there has been a pose
        self._ids = count(1)
        self.reset()

    def reset(self) -> None:
        self._entries = Entries.empty()
        self._keyframes: dict[int, Keyframes] = {}  # by id
        self._now = -np.inf
        self._odometer = 0.0
        self._milestone: Array | None = None

    @property
    def map(self) -> LandmarkMap:
        return self._drifted().as_map()

    def __call__(
        self,
        found: Landmarks,
        objects: Detections,
        frame: Frame,
        sought: Sequence[str],
        depth: Callable[[], Array | None],
    ) -> Landmarks:
        """`found` with its ids. `sought` are the categories that were looked for."""
        if not self.enabled or frame.stamp is None:
            self.reset()
            return replace(found, id=[next(self._ids) for _ in found.xy])
        seconds = self._advance(frame, frame.stamp)
        seen = fusion.sightings(found, frame, self._odometer)
        rows = self._associated(found, seen, objects, frame)
        if seconds > 0:  # a frame that comes twice says nothing new
            self._follow_pixels(rows, found)
            if frame.camera and frame.pose is not None:
                self._place(rows, found, seen, objects, frame.pose)
                self._note_views(rows, seen, frame)
                self._count_misses(rows, seconds, sought, frame, objects, depth)
            parts.drop_lost(self._entries, self._now)
        found = self._completed(rows, found, seen, frame)
        self._prune()
        return found

    def _advance(self, frame: Frame, now: float) -> float:
        """The seconds since the last frame."""
        posed = frame.camera and frame.pose is not None
        if now < self._now or (posed and self.fixed_frame not in (None, frame.fixed_frame)):
            self.reset()
        if frame.camera and frame.pose is not None:
            self.fixed_frame = frame.fixed_frame
            eye = frame.pose[:3, 3].copy()
            self._milestone = eye if self._milestone is None else self._milestone
            if (step := float(np.linalg.norm(eye - self._milestone))) > ODOMETER_STEP:
                self._odometer += step
                self._milestone = eye
        seconds = now - self._now
        self._now = now
        entries = self._entries
        patience = np.where(np.isnan(entries.ray[:, 0]), FORGET_SECONDS, WAITING_SECONDS)
        self._entries = entries[entries.in_map | (now - entries.alive_at <= patience)]
        return seconds

    def _drifted(self) -> Entries:
        """With the covariance that the camera's travel has added since each was placed."""
        entries = self._entries
        drift = (DRIFT * (self._odometer - entries.odometer))[:, None, None] ** 2 * np.eye(3)
        return replace(entries, covariance_xyz=entries.covariance_xyz + drift)

    def _associated(
        self, found: Landmarks, seen: Keyframes, objects: Detections, frame: Frame
    ) -> Array:
        """The row of each landmark's entry, which is new if need be."""
        known, old = matches(found, seen, self._drifted(), objects.track, self._now, frame.size)
        new = np.delete(np.arange(len(found)), known)
        rows = np.zeros(len(found), int)
        rows[known] = old
        rows[new] = len(self._entries) + np.arange(len(new))
        if len(new):
            now = np.full(len(new), self._now)
            born = Entries(
                found.category[new],
                id=[next(self._ids) for _ in new],
                score=found.score[new],
                xy=found.xy[new],
                seen_at=now,
                alive_at=now,
            )
            self._entries = Entries.concatenate([self._entries, born])
        return rows

    def _follow_pixels(self, rows: Array, found: Landmarks) -> None:
        entries = self._entries
        seconds = np.maximum(self._now - entries.seen_at[rows], SHORTEST_STEP)
        velocity = (found.xy - entries.xy[rows]) / seconds[:, None]
        entries.pixel_velocity[rows] += BOX_GAIN * (velocity - entries.pixel_velocity[rows])
        entries.xy[rows] = found.xy
        entries.score[rows] += SCORE_GAIN * (found.score - entries.score[rows])
        entries.track[rows] = np.where(found.box_index == NONE, NONE, found.track)
        entries.is_part[rows] |= found.box_index != NONE
        entries.seen_at[rows] = self._now
        entries.missed[rows] = 0

    def _place(
        self, rows: Array, found: Landmarks, seen: Keyframes, objects: Detections, pose: Array
    ) -> None:
        entries = self._entries
        if entries.is_part.any():
            moved = parts.follow_objects(entries, rows, found, objects, pose, self._now)
            entries.odometer[moved] = self._odometer
            for own in entries.id[moved]:
                self._keyframes.pop(own, None)
        on_cuboid = np.isin(found.box_index, np.flatnonzero(objects.has_cuboid))
        # An object may be moving, so its part is never triangulated.
        fusable = ~on_cuboid & (np.isfinite(seen.range) | (found.box_index == NONE))
        for index in np.flatnonzero(fusable & np.isfinite(seen.variance[:, 1])):
            self._fuse(rows[index], seen[index])
        entries.conflicts[rows[on_cuboid]] = 0
        entries.evidence[rows] += entries.conflicts[rows] == 0
        entries.confirmed[rows] |= entries.evidence[rows] >= CONFIRMING

    def _fuse(self, row: int, sighting: Keyframes) -> None:
        entries = self._entries
        entries.object_at[row] = np.nan  # if it was on an object, that is no longer followed
        entries.updates[row] = 0
        keyframes = self._keyframes.get(entries.id[row]) or Keyframes.empty()
        before = np.full((3, 3), np.nan)
        if entries.is_placed[row]:
            covariance = self._drifted().covariance_xyz[row]
            surprise = fusion.mahalanobis_sq(sighting, Estimate(entries.xyz[row], covariance))
            limit = OUTLIER * max(entries.noise[row], 1)
            gain = max(NOISE_GAIN, 1 / (keyframes.count.sum() + 1))
            entries.noise[row] += gain * (min(surprise, OUTLIER) - entries.noise[row])
            if surprise <= limit:
                before = covariance
            elif entries.conflicts[row] + 1 < MAX_CONFLICTS:
                entries.conflicts[row] += 1
                return
            else:
                keyframes = Keyframes.empty()
                entries.xyz[row] = np.nan
        entries.conflicts[row] = 0
        keyframes = fusion.added(keyframes, sighting, entries.xyz[row])
        self._keyframes[entries.id[row]] = keyframes
        if fit := fusion.fused(keyframes, max(entries.noise[row], 1), before):
            entries.xyz[row], entries.covariance_xyz[row] = fit
            surface = fusion.surface(keyframes, fit.xyz)
            entries.normal[row], entries.normal_variance[row], entries.size_wh[row] = surface
            entries.odometer[row] = self._odometer

    def _note_views(self, rows: Array, seen: Keyframes, frame: Frame) -> None:
        """From where, and amid what, each can be seen."""
        entries = self._entries
        entries.eye[rows] = np.where(np.isnan(seen.ray), entries.eye[rows], seen.eye)
        entries.ray[rows] = np.where(np.isnan(seen.ray), entries.ray[rows], seen.ray)
        entries.has_depth[rows] |= np.isfinite(seen.range) & (frame.depth is not None)
        placed = rows[entries.is_placed[rows]]
        if frame.camera and len(placed):
            own = entries[placed]
            ranges = np.linalg.norm(own.xyz - own.eye, axis=1)
            entries.nearest[placed] = np.fmin(own.nearest, ranges)
            entries.farthest[placed] = np.fmax(own.farthest, ranges)
            pixels = absence.apparent_sizes(own, ranges, frame.camera)
            entries.surroundings[placed] = absence.surroundings(frame.image, own.xy, pixels)

    def _count_misses(
        self,
        rows: Array,
        seconds: float,
        sought: Sequence[str],
        frame: Frame,
        objects: Detections,
        depth: Callable[[], Array | None],
    ) -> None:
        entries = self._entries
        unseen = entries.is_placed & np.isin(entries.category, sought)
        unseen[rows] = False
        if not unseen.any():
            return
        missed = np.flatnonzero(unseen)
        missed = missed[absence.in_plain_view(self._drifted()[missed], frame, objects.xyxy, depth)]
        entries.missed[missed] += min(seconds, LONGEST_STEP)
        entries.evidence[missed] = (entries.evidence[missed] - MISS).clip(0, CONFIRMING)
        gone = entries.confirmed & (entries.missed >= GONE_SECONDS)
        entries.confirmed[gone] = False
        entries.evidence[gone] = 0

    def _completed(self, rows: Array, found: Landmarks, seen: Keyframes, frame: Frame) -> Landmarks:
        """With the ids, and with the map's place for a still one that this frame cannot place."""
        own = self._drifted()[rows]
        found = replace(found, id=own.id)
        lacking = np.isnan(seen.range) & (found.box_index == NONE)
        lacking &= own.in_map & (own.conflicts == 0)
        if frame.pose is None or not (frame.camera and lacking.any()):
            return found
        turn = frame.pose[:3, :3]
        from_map = replace(
            found,
            xyz=(own.xyz - frame.pose[:3, 3]) @ turn,
            covariance_xyz=turn.T @ own.covariance_xyz @ turn,
            normal=own.normal @ turn,
            normal_variance=own.normal_variance,
            size_wh=own.size_wh,
        )
        return found.updated(np.flatnonzero(lacking), from_map[lacking])

    def _prune(self) -> None:
        """Beyond the limit, those go that have been unseen for longest."""
        entries = self._entries
        in_map = entries.in_map
        entries.alive_at[in_map | (entries.seen_at == self._now)] = self._now
        newest = np.argsort(-entries.seen_at, kind="stable")
        kept = [newest[rows[newest]][:MAX_LANDMARKS] for rows in (in_map, ~in_map)]
        self._entries = entries[np.sort(np.concatenate(kept))]
        ids = set(self._entries.id.tolist())
        self._keyframes = {own: kept for own, kept in self._keyframes.items() if own in ids}
