"""Following objects from frame to frame: lasting ids and names, steady headings, and velocity."""

from dataclasses import dataclass, replace
from itertools import count

import numpy as np
from scipy.special import expit, logit

from landprior_ros.arrays import Array, Image
from landprior_ros.perception import association, boxes, motion
from landprior_ros.perception.covariance import SURE
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.lanes import lane_log_odds
from landprior_ros.perception.motion import POSITION, VELOCITY, Measurement, Motion
from landprior_ros.perception.names import VEHICLE, kind_of
from landprior_ros.perception.table import NONE, column
from landprior_ros.perception.viewpoint import bearing, body_axes, level_axes, outer, wrap

FORGET_SECONDS = 1.0
SHORTEST_STEP = 0.01  # seconds, for cameras whose stamps stand still
SPARE_TRACKS = 50  # unseen ones that are kept, besides two for each seen one
BOX_GAIN = 0.6
SIZE_GAIN = 0.3

MAX_NAME_LEAD = 4.0  # the summed scores that another name must overcome
NAME_MARGIN = 1.0  # and exceed

TURNING = 0.03  # radians²/s
YAW_VARIANCE = 0.15**2  # for detections that come with none
MEMORY = 0.9  # the share of the evidence for front or back that outlasts a frame
MAX_CONFIDENCE = 0.995
DRIVING_SPEED = 4.0  # m/s; a slower vehicle may well be reversing
DRIVING_SIGMAS = 3.5
DRIVING_SIGMAS_OF_CAMERA = 5.0
DRIVING_UPDATES = 4  # before which one bad range looks like motion


@dataclass(frozen=True, eq=False)
class Tracks(Motion):
    """`category` is the name that is reported."""

    id: Array = column(default=NONE)
    seen_at: Array = column()
    placed_at: Array = column()
    kind: Array = column(default="")  # of thing, whatever its name is
    name_lead: Array = column(default=0.0)
    xyxy: Array = column(4)
    box_velocity: Array = column(4)
    descriptor: Array = column(association.DESCRIPTOR_SIZE)
    size_lwh: Array = column(3)
    heading: Array = column()  # like rotation_y, but it stays when the camera is known to turn
    heading_variance: Array = column()
    evidence: Array = column(default=0.0)  # summed log-odds that `heading` is not the reverse
    votes: Array = column(default=0.0)  # that are in that sum


class Tracker:
    """Never withholds or adds a detection, or moves its box in the image.

    If not `enabled`, every id is a new one. Tracks end when time jumps back, when the image's size
    changes, and at a frame with no stamp.
    """

    def __init__(self, enabled: bool = True) -> None:
        self.enabled = enabled
        self.over_ground = False
        self._ids = count(1)
        self._shape: tuple[int, ...] = ()
        self._azimuth = 0.0  # how far the camera is known to have turned left
        self.reset()

    def reset(self) -> None:
        self._tracks = Tracks.empty()
        self._now = -np.inf
        self._posed_at = -np.inf
        self._pose = np.eye(4)

    def __call__(
        self,
        found: Detections,
        image: Image,
        stamp: float | None,
        pose: Array | None = None,
        scan_age: float = 0.0,
    ) -> Detections:
        self._advance(stamp, image.shape, pose)
        appearance = association.descriptors(image, found.xyxy)
        tracks, unseen = self._associated(found, appearance, image)
        tracks = self._follow_boxes(tracks, found, appearance)
        tracks, found = _follow_names(tracks, found)
        tracks, found = self._follow_motion(tracks, found, scan_age)
        if self.enabled and stamp is not None:
            found = _along_lanes(found, tracks.kind == VEHICLE)
        tracks, found = self._follow_headings(tracks, found)
        tracks = replace(tracks, seen_at=np.full(len(tracks), self._now))
        # Bounded, even if the stamps never advance.
        self._tracks = Tracks.concatenate([tracks, unseen[: 2 * len(tracks) + SPARE_TRACKS]])
        return replace(found, track=tracks.id)

    def _advance(self, now: float | None, shape: tuple[int, ...], pose: Array | None) -> None:
        if not self.enabled or now is None or now < self._now or shape != self._shape:
            self.reset()
        self._now = np.inf if now is None else now
        self._shape = shape
        self._tracks = self._tracks[self._now - self._tracks.seen_at <= FORGET_SECONDS]

        # A pose that is missing for a moment is waited for, since a change of frame loses motion.
        waiting = self._posed_at >= self._now - FORGET_SECONDS
        if (over_ground := pose is not None or waiting) != self.over_ground:
            self._tracks = replace(self._tracks, updates=None)
        self.over_ground = over_ground
        if pose is not None:
            self._azimuth += _azimuth(pose) - _azimuth(self._pose) if waiting else 0
            self._pose = pose
            self._posed_at = self._now
        elif not waiting:
            self._pose = np.eye(4)

    def _associated(
        self, found: Detections, appearance: Array, image: Image
    ) -> tuple[Tracks, Tracks]:
        """A track for each detection, new if need be, and the other tracks."""
        old = self._tracks
        moved = np.nan_to_num(old.box_velocity) * (self._now - old.seen_at)[:, None]
        kinds = np.array(list(map(kind_of, found.known_name)), str)
        expected = boxes.clipped(old.xyxy + moved, *image.shape[1::-1])
        correlation = appearance @ old.descriptor.T
        in_place = (association.descriptors(image, expected) * old.descriptor).sum(axis=1)
        allowed = kinds[:, None] == old.kind
        rows, continued = association.matches(found.xyxy, expected, correlation, in_place, allowed)
        new = np.delete(np.arange(len(found)), rows)
        tracks = old[continued]
        if len(new):
            born = Tracks(found.category[new], kind=kinds[new], id=[next(self._ids) for _ in new])
            tracks = Tracks.concatenate([tracks, born])[np.argsort(np.r_[rows, new])]
        return tracks, old[np.delete(np.arange(len(old)), continued)]

    def _follow_boxes(self, tracks: Tracks, found: Detections, appearance: Array) -> Tracks:
        seconds = np.maximum(self._now - tracks.seen_at, SHORTEST_STEP)
        velocity = (found.xyxy - tracks.xyxy) / seconds[:, None]
        velocity = _blended(tracks.box_velocity, velocity, BOX_GAIN)
        return replace(tracks, xyxy=found.xyxy, box_velocity=velocity, descriptor=appearance)

    def _follow_motion(
        self, tracks: Tracks, found: Detections, scan_age: float
    ) -> tuple[Tracks, Detections]:
        rows = np.flatnonzero(found.is_placed & np.isfinite(found.covariance_xyz.sum(axis=(1, 2))))
        if not len(rows):
            return tracks, found
        own = tracks[rows]
        seen = found[rows]
        turn = self._pose[:3, :3]
        origin = self._pose[:3, 3]
        age = np.where(seen.range_points > 0, scan_age, 0)
        measuring = self._posed_at == self._now or not self.over_ground
        if measuring:
            measurement = Measurement(
                xyz=seen.centre_xyz @ turn.T + origin,
                covariance=turn @ seen.covariance_xyz @ turn.T,
                from_points=seen.range_points > 0,
                age=age,
                up=seen.up @ turn.T,
                lever=np.linalg.norm(seen.centre_xyz, axis=1) * (not self.over_ground),
            )
            own = motion.filtered(own, measurement, self._now - own.placed_at)
            size = _blended(own.size_lwh, seen.size_lwh, SIZE_GAIN)
            own = replace(own, size_lwh=size, placed_at=np.full(len(own), self._now))
            tracks = tracks.updated(rows, own)

        velocity, covariance = own.velocity(self.over_ground)
        seen = replace(
            seen, velocity_xyz=velocity @ turn, covariance_velocity=turn.T @ covariance @ turn
        )
        if measuring:
            centre = (own.state[:, POSITION] - origin) @ turn
            # Errors last, so filtering does not shrink the covariance. It also spans the step from
            # this measurement, and what a late scan has missed.
            delay = age[:, None, None] ** 2 * turn.T @ own.covariance[:, VELOCITY, VELOCITY] @ turn
            covariance_xyz = seen.covariance_xyz + outer(centre - seen.centre_xyz) + delay
            seen = replace(
                seen, centre_xyz=centre, size_lwh=own.size_lwh, covariance_xyz=covariance_xyz
            )
        return tracks, found.updated(rows, seen)

    def _follow_headings(self, tracks: Tracks, found: Detections) -> tuple[Tracks, Detections]:
        """The axis is filtered. Which end is the front is voted on, or settled by motion."""
        # rotation_y stands still while a parked car is passed; alpha does not.
        placed = np.isfinite(found.rotation_y)
        azimuth = placed * self._azimuth
        seen = np.where(placed, found.rotation_y, found.alpha) - azimuth
        noise = np.where(np.isfinite(found.yaw_variance), found.yaw_variance, YAW_VARIANCE)
        variance = tracks.heading_variance + TURNING * (self._now - tracks.seen_at)
        new = np.isnan(tracks.heading)
        turn = np.where(new, 0, seen - tracks.heading)
        gain = np.where(new, 1, variance / (variance + noise))
        heading = np.where(new, seen, tracks.heading + gain * wrap(2 * turn) / 2)

        vote = np.cos(seen - heading) * _log_odds(found)
        evidence = MEMORY * np.where(new, 0, tracks.evidence)
        votes = MEMORY * np.where(new, 0, tracks.votes) + 1
        if self.over_ground:
            driving = _driving_direction(found, heading + azimuth)
            driving *= tracks.updates >= DRIVING_UPDATES
            # A camera's range can drift like motion, so it does not overrule a sure heading.
            driving *= (found.range_points > 0) | ~(found.heading_confidence >= SURE)
            vote = np.where(driving, driving * logit(MAX_CONFIDENCE), vote)
            overruled = driving * evidence < 0
            evidence[overruled] = 0
            votes[overruled] = 1
        evidence += vote
        heading = wrap(heading + np.pi * (evidence < 0))
        tracks = replace(
            tracks,
            heading=heading,
            heading_variance=gain * noise,
            evidence=np.abs(evidence),
            votes=votes,
        )

        rotation_y = wrap(heading + azimuth)
        # One object's votes are alike, so together they are worth their mean, and a bit more.
        confidence = expit(tracks.evidence / votes**0.75)
        return tracks, replace(
            found,
            rotation_y=np.where(placed, rotation_y, np.nan),
            alpha=wrap(rotation_y - np.where(placed, bearing(found.centre_xyz, found.up), 0)),
            heading_confidence=np.where(np.isnan(found.heading_confidence), np.nan, confidence),
        )


def _follow_names(tracks: Tracks, found: Detections) -> tuple[Tracks, Detections]:
    """Each score adds to the lead of a track's name, or takes from it."""
    agrees = tracks.category == found.category
    lead = np.minimum(tracks.name_lead + np.where(agrees, 1, -1) * found.score, MAX_NAME_LEAD)
    overtaken = lead < -NAME_MARGIN
    names = np.where(overtaken, found.category, tracks.category)
    tracks = replace(tracks, category=names, name_lead=np.where(overtaken, MAX_NAME_LEAD, lead))
    is_kind = np.array([kind_of(name) for name in names], str) != tracks.kind
    parent = np.where(is_kind, found.known_name, "")
    return tracks, replace(found, category=names, parent=parent)


def _along_lanes(found: Detections, is_vehicle: Array) -> Detections:
    """Its neighbours may turn a doubtful vehicle round. They never make it surer."""
    rows = np.flatnonzero(is_vehicle & found.has_cuboid & np.isfinite(found.heading_confidence))
    if len(rows) < 2:
        return found
    own = _log_odds(found)
    joint = own.copy()
    joint[rows] += lane_log_odds(found[rows])
    turn = np.pi * (joint < 0)
    doubted = np.abs(joint) < own
    return replace(
        found,
        alpha=wrap(found.alpha + turn),
        rotation_y=wrap(found.rotation_y + turn),
        heading_confidence=np.where(doubted, expit(np.abs(joint)), found.heading_confidence),
    )


def _log_odds(found: Detections) -> Array:
    """That a heading is not reversed. For a model that does not say, its score is a sign."""
    given = found.heading_confidence
    confidence = np.where(np.isnan(given), (1 + found.score**2) / 2, given)
    return logit(confidence.clip(0.5 + 1e-6, MAX_CONFIDENCE))


def _driving_direction(found: Detections, rotation_y: Array) -> Array:
    """1 where an object surely drives the way of `rotation_y`, -1 the other way, or else 0."""
    forward = (level_axes(found.up) @ body_axes(rotation_y))[..., :1]
    speed = (found.velocity_xyz[:, None] @ forward)[:, 0, 0]
    sigma = np.sqrt(forward.swapaxes(1, 2) @ found.covariance_velocity @ forward)[:, 0, 0]
    sigmas = np.where(found.range_points > 0, DRIVING_SIGMAS, DRIVING_SIGMAS_OF_CAMERA)
    sure = np.abs(speed) > np.maximum(DRIVING_SPEED, sigmas * sigma)
    return np.where(sure, np.sign(speed), 0)


def _azimuth(pose: Array) -> float:
    ahead = pose[:2, :3] @ level_axes(pose[2, :3])[:, 2]
    return float(np.arctan2(ahead[1], ahead[0]))


def _blended(old: Array, new: Array, gain: float) -> Array:
    return np.where(np.isnan(old), new, old + gain * (new - old))
