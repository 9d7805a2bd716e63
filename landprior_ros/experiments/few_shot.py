"""Section 4.1: k examples a view, and views with none."""

from collections.abc import Iterator, Mapping, Sequence

from landprior_ros.evaluation.protocol import EASY, Task
from landprior_ros.evaluation.ranking import rank
from landprior_ros.experiments.report import TableCell
from landprior_ros.experiments.runner import Setup
from landprior_ros.experiments.testbed import (
    FEATURE_TITLES,
    SOURCE,
    FewShotPool,
    TestSet,
    evenly_sampled,
    prior_from,
)
from landprior_ros.fewshot.model import read_model
from landprior_ros.model.card import VIEWS

Settings = Mapping[str, tuple[int | None, Sequence[str]]]  # examples a view, and the views shown

K_SHOT: Settings = {f"k={k or 'all'}": (k, VIEWS) for k in (1, 5, 10, None)}
MISSING_VIEWS: Settings = {  # figure 3
    "no front": (1, [view for view in VIEWS if view != "front"]),
    "no front, left": (1, [view for view in VIEWS if view not in ("front", "left")]),
    "no diagonals": (1, VIEWS[::2]),
    "only diagonals": (1, VIEWS[1::2]),
    "only front, left": (1, ("front", "left")),
    "only front-left": (1, ("front-left",)),
}
# With examples in every view, td2nd is no prior and td2all is the dense one.
SYMMETRIC = ("none", "warm", "sv", "mv", "dense", "nb2all", "auto")
ALL = ("none", "warm", "sv", "mv", "dense", "nb2all", "td2nd", "td2all", "auto")
FRAMES = 40


def k_shot(setup: Setup, features: str, target: str) -> Iterator[TableCell]:
    return _compare(setup, features, target, "KITTI", K_SHOT, SYMMETRIC)


def missing_views(setup: Setup, features: str, target: str) -> Iterator[TableCell]:
    return _compare(setup, features, target, "KITTI", MISSING_VIEWS, ALL)


def rendered_prior(setup: Setup, features: str, target: str) -> Iterator[TableCell]:
    settings = {name: K_SHOT[name] for name in ("k=1", "k=5")}
    return _compare(
        setup, features, target, "rendered", settings, ("none", "warm", "mv", "dense", "auto")
    )


def _compare(
    setup: Setup,
    features: str,
    target: str,
    source: str,
    settings: Settings,
    methods: Sequence[str],
) -> Iterator[TableCell]:
    model = read_model(features, threads=1)
    prior = prior_from(setup, model, source)
    pool = FewShotPool(model, setup.split("train"), target)
    difficulty = EASY  # HOG's smallest object is 40 pixels
    test_set = TestSet(model, evenly_sampled(setup.split("val"), [target], difficulty, FRAMES))
    title = f"{FEATURE_TITLES[features]}, {target}"
    for setting, (per_view, views) in settings.items():
        for seed in range(setup.draws):
            if not (bags := pool.draw(per_view, seed, views)):
                break  # the target has no example in these views
            detectors = {
                method: pool.learn(bags, method, prior, seed) for method in (SOURCE, *methods)
            }
            candidates = test_set.candidates(list(detectors.values()))
            for index, method in enumerate(detectors):
                frames = test_set.detections(candidates, index, target)
                ranking = rank(frames, Task.usual(target, 0.5), difficulty)
                yield TableCell(
                    title, method, setting, {"AP": ranking.ap, "AOS": ranking.aos, "VP": ranking.vp}
                )
