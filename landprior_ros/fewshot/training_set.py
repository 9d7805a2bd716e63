"""What a category is learned from: the features of its examples, and images to mine."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice

import numpy as np

from landprior_ros.errors import InputError
from landprior_ros.fewshot.category_trainer import CategoryTrainer
from landprior_ros.fewshot.examples import Bag, Shot, bags_of
from landprior_ros.fewshot.model import Model
from landprior_ros.fewshot.negatives import Background, Negatives, at_random, backgrounds_of, mine
from landprior_ros.progress import progress
from landprior_ros.samples import Sample

FIRST_IMAGES = 12
RANDOM_WINDOWS = 900
MINED_WINDOWS = 2000  # in a round
MAX_NEGATIVES = 6000  # the hardest are kept


@dataclass(frozen=True)
class TrainingSet:
    model: Model
    samples: Sequence[Sample]
    own: Sequence[str]  # the categories that are no negatives
    rng: np.random.Generator
    mirror: bool = True
    backgrounds: int = 288  # images mined, over all rounds
    extracted: Sequence[Background] = ()  # stand in for the samples, to be mined many times

    def bags(self, shots: Sequence[Shot]) -> list[Bag]:
        features = self.model.features
        max_pixels = self.model.card.max_pixels
        bags = [
            b
            for i, s in enumerate(progress(shots, "examples"))
            for b in bags_of(s, i, features, max_pixels, self.mirror)
        ]
        if not bags:
            raise InputError(f"{shots[0].sample.origin}: the examples are too narrow to learn from")
        return bags

    def mined(self, trainer: CategoryTrainer) -> Negatives:
        """Improve the trainer on rounds of its own false detections; return them, hardest first."""
        features = self.model.features
        supply = self._supply()
        first = min(FIRST_IMAGES, len(self.samples))
        images = islice(supply, first)
        negatives = at_random(
            features, trainer.weights(), images, self.own, RANDOM_WINDOWS // first, self.rng
        )
        if not len(negatives):
            raise InputError("the examples fill their images, so there is no background to learn")
        count = min(max(1, self.backgrounds // features.mining_rounds), 2 * len(self.samples))
        most = int(np.clip(MINED_WINDOWS // count, 20, 100))
        for _ in progress(range(features.mining_rounds), "mining"):
            trainer.improve(negatives)
            found = mine(features, trainer.contenders(), islice(supply, count), self.own, most)
            negatives = Negatives.concatenate([negatives, found])
            hardness = np.max([negatives.scores(w.templates) for w in trainer.contenders()], (0, 2))
            negatives = negatives[np.argsort(-hardness)[:MAX_NEGATIVES]]
        trainer.improve(negatives)
        return negatives

    def cached(self) -> "TrainingSet":
        return replace(self, extracted=list(islice(self._supply(), self.backgrounds)))

    def _supply(self) -> Iterator[Background]:
        """Every image once, then every one mirrored, and again."""
        if self.extracted:
            return cycle(self.extracted)
        order = [self.samples[index] for index in self.rng.permutation(len(self.samples))]
        showings = cycle([(sample, mirror) for mirror in (False, self.mirror) for sample in order])
        return backgrounds_of(showings, self.model.features, self.model.card.max_pixels)
