"""Cached HOG features to learn from and to test on, so that many detectors can be compared."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from landprior_ros.arrays import Image
from landprior_ros.evaluation.frames import with_detections
from landprior_ros.evaluation.kitti import Frames
from landprior_ros.evaluation.protocol import Difficulty
from landprior_ros.experiments.runner import Setup
from landprior_ros.fewshot.bank_graph import Scorer
from landprior_ros.fewshot.bootstrap import learn_prior
from landprior_ros.fewshot.calibration import calibrated
from landprior_ros.fewshot.category_trainer import CategoryTrainer
from landprior_ros.fewshot.examples import Bag, bags_among, draw, shots_of
from landprior_ros.fewshot.model import Model
from landprior_ros.fewshot.negatives import backgrounds_of
from landprior_ros.fewshot.priors.prior import Prior
from landprior_ros.fewshot.training_set import TrainingSet
from landprior_ros.fewshot.weights import Weights, sharpened
from landprior_ros.model.card import VIEWS, Category, DetectorCard
from landprior_ros.model.session import OpenModel
from landprior_ros.perception.detector import Detector
from landprior_ros.perception.heads import Candidates
from landprior_ros.samples import Sample
from landprior_ros.synthetic.street import training_streets

POOL_PER_VIEW = 20  # "all" examples
BACKGROUNDS = 15
SOURCE_BACKGROUNDS = 45
RENDERED_STREETS = 40
CANDIDATES = 150  # of each detector in a frame
SOURCE = "source alone"
FEATURE_TITLES = {"hog": "HOG", "hog_parts": "HOG with parts"}


def prior_from(setup: Setup, model: Model, source: str, names: Sequence[str] = ("car",)) -> Prior:
    """From KITTI's train part or from rendered cars."""

    def learn() -> bytes:
        samples = setup.split("train") if source == "KITTI" else training_streets(RENDERED_STREETS)
        training_set = TrainingSet(
            model,
            samples,
            [*names, "van"],
            np.random.default_rng(0),
            backgrounds=SOURCE_BACKGROUNDS,
        )
        # Under a name that the model lacks, so that its own car is not taken as the mean.
        return learn_prior(training_set, "source", shots_of(samples, *names)).to_bytes()

    return Prior.from_bytes(
        setup.kept(f"{model.features.kind} {source} {len(names)}.npz", learn), source
    )


class FewShotPool:
    """A pool of a target's examples, and images that each detector mines for itself."""

    def __init__(self, model: Model, train: Sequence[Sample], *names: str) -> None:
        rng = np.random.default_rng(0)
        # With mirroring, a missing view would not be missing.
        self._training_set = TrainingSet(
            model, train, names, rng, mirror=False, backgrounds=BACKGROUNDS
        ).cached()
        self._pool = draw(shots_of(train, *names), POOL_PER_VIEW, rng)
        self._bags = self._training_set.bags(self._pool)

    def draw(self, per_view: int | None, seed: int, views: Collection[str] = VIEWS) -> list[Bag]:
        shots = draw(self._pool, per_view, np.random.default_rng(seed))
        return bags_among(self._bags, self._pool, [s for s in shots if VIEWS[s.view] in views])

    def learn(self, bags: Sequence[Bag], method: str, prior: Prior, seed: int) -> Weights:
        if method == SOURCE:
            return replace(sharpened(prior.mean), calibration=np.array([0.5, 0]))
        trainer = CategoryTrainer(self._training_set.model.features, bags, method, prior)
        negatives = replace(self._training_set, rng=np.random.default_rng(seed)).mined(trainer)
        if method == "auto":
            trainer.choose_strength(negatives)
        return calibrated(trainer.weights(), trainer.scores(negatives))


class TestSet:
    """Whole frames to test on."""

    def __init__(self, model: Model, samples: Sequence[Sample]) -> None:
        self._features = model.features
        self._card = model.card
        self._samples = [replace(sample, source=sample.image(), camera=None) for sample in samples]
        showings = [(sample, False) for sample in self._samples]
        self._frames = list(backgrounds_of(showings, model.features, model.card.max_pixels))

    def candidates(self, bank: Sequence[Weights], most: int = CANDIDATES) -> list[Candidates]:
        """Frame by frame, from the graph that a model file would hold."""
        scorer = Scorer(self._features, bank, most)
        return [scorer(frame.maps) for frame in self._frames]

    def detections(self, candidates: Sequence[Candidates], first: int, *names: str) -> Frames:
        """Of the banks from `first` on, as a model of these categories would give them."""
        categories = tuple(
            Category(name=n, threshold=0, has_heading=True, has_size=False) for n in names
        )
        card = self._card.model_copy(update={"categories": categories})
        rows = slice(first, first + len(names))
        own = (Candidates(*(np.asarray(part)[rows] for part in frame)) for frame in candidates)
        return with_detections(self._samples, _Replaying(card, own))


class _Replaying(Detector):
    """Its dense stage has already run on the frames that it will be given, in their order."""

    def __init__(self, card: DetectorCard, candidates: Iterator[Candidates]) -> None:
        super().__init__(OpenModel("cached candidates", card, {}))
        self._candidates = candidates

    def candidates(self, image: Image) -> Candidates:
        return next(self._candidates)


def evenly_sampled(
    samples: Sequence[Sample], names: Sequence[str], difficulty: Difficulty, most: int
) -> list[Sample]:
    """Up to `most` samples, evenly spread over those that hold an object that counts."""
    telling = [s for s in samples if (s.labels.named(*names) & difficulty.admits(s.labels)).any()]
    return (
        [telling[i] for i in np.unique(np.linspace(0, len(telling) - 1, most).astype(int))]
        if telling
        else []
    )
