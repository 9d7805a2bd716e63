"""Every experiment by its name. docs/priors.md has their methods and what they show."""

from itertools import product

from landprior_ros.experiments.few_shot import k_shot, missing_views, rendered_prior
from landprior_ros.experiments.fine_grained import fine_grained
from landprior_ros.experiments.naming import naming
from landprior_ros.experiments.runner import Experiment
from landprior_ros.experiments.teaching import teaching

TARGETS = list(product(("hog", "cnn"), ("car", "van", "cyclist")))
SCORING = "IoU 0.5; easy objects for HOG and moderate ones for the CNN."

EXPERIMENTS = {
    "k-shot": Experiment(f"k examples a view, source Car. {SCORING}", k_shot, TARGETS, "AOS"),
    "missing-views": Experiment(
        f"One example in some views and none in the rest, source Car. {SCORING}",
        missing_views,
        TARGETS,
        "AOS",
    ),
    "rendered-prior": Experiment(
        f"Real cars under a prior from rendered ones. {SCORING}",
        rendered_prior,
        TARGETS[::3],
        "AOS",
    ),
    "fine-grained": Experiment(
        "One detector of all vehicles (base) against a bank of three (types). Easy objects.",
        fine_grained,
        [
            ("hog_parts", "KITTI", "none"),
            ("hog_parts", "KITTI", "dense"),
            ("hog_parts", "rendered", "dense"),
            ("hog", "KITTI", "none", "sv", "mv", "dense", "auto"),
            ("hog", "rendered", "sv", "mv", "dense"),
        ],
        "AP",
    ),
    "naming": Experiment(
        "Accuracy averaged over classes, from k photos a class, on the CNN.",
        naming,
        [("model",), ("type",)],
        "accuracy",
    ),
    "teaching": Experiment(
        "KITTI's 40-point measures on moderate objects; IoU 0.5, but 0.7 for the trained car.",
        teaching,
        [("tram",), ("car",)],
        "AOS",
    ),
}
