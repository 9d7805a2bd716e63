"""Which objects count, and how close a detection must be."""

from dataclasses import dataclass

from landprior_ros.arrays import Array
from landprior_ros.perception import boxes
from landprior_ros.perception.names import canonical
from landprior_ros.samples import Labels


@dataclass(frozen=True)
class Difficulty:
    min_height: float  # pixels
    max_occlusion: int
    max_truncation: float

    def admits(self, labels: Labels) -> Array:
        return (
            (boxes.heights(labels.xyxy) > self.min_height)
            & (labels.occlusion <= self.max_occlusion)
            & (labels.truncation <= self.max_truncation)
        )


EASY = Difficulty(40, 0, 0.15)
MODERATE = Difficulty(25, 1, 0.3)
HARD = Difficulty(25, 2, 0.5)
DIFFICULTIES = {"easy": EASY, "moderate": MODERATE, "hard": HARD}
UNKNOWN_OCCLUSION = 3
ANY_VISIBILITY = Difficulty(25, UNKNOWN_OCCLUSION, 1)
EVERY_OBJECT = Difficulty(0, UNKNOWN_OCCLUSION, 1)
UNOCCLUDED = Difficulty(25, 0, 0.3)  # what the multi-view paper reports on

# A detection on a neighbouring class is neither right nor wrong. KITTI defines the first two.
NEIGHBOURS = {"car": ("van",), "pedestrian": ("person sitting",), "van": ("car",)}


@dataclass(frozen=True)
class Task:
    category: str
    min_overlap: float
    neighbours: tuple[str, ...] = ()

    @classmethod
    def usual(cls, category: str, min_overlap: float | None = None) -> "Task":
        """KITTI's rules: an overlap of 0.7 for cars, and 0.5 for the rest."""
        name = canonical(category)
        return cls(name, min_overlap or (0.7 if name == "car" else 0.5), NEIGHBOURS.get(name, ()))

    def ground_truth(self, labels: Labels, difficulty: Difficulty) -> tuple[Labels, Array]:
        """The labels that a detection can match, and which of them count."""
        relevant = labels[labels.named(self.category, *self.neighbours)]
        return relevant, relevant.named(self.category) & difficulty.admits(relevant)
