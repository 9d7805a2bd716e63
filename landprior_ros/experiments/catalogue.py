"""Every experiment by its name. docs/priors.md has their methods and what they show."""

from landprior_ros.experiments.few_shot import k_shot, missing_views, rendered_prior
from landprior_ros.experiments.fine_grained import fine_grained
from landprior_ros.experiments.naming import naming
from landprior_ros.experiments.runner import Experiment
from landprior_ros.experiments.teaching import priors_compared, teaching, types_compared

TARGETS = [("hog", target) for target in ("car", "van", "cyclist")]
SCORING = "IoU 0.5, easy objects."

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
        TARGETS[:1],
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
        "The names that cars get at default settings, from k photos a class.",
        naming,
        [("type", "1", "5", "all"), ("model", "1", "5")],
        "accuracy",
    ),
    "teaching": Experiment(
        "Moderate objects at IoU 0.5; recall and precision are at the model's threshold.",
        teaching,
        [("tram", method) for method in ("auto", "dense", "none")],
        "AP",
    ),
    "teaching-priors": Experiment(
        "`teach` under each prior, on the model's own features. IoU 0.5, moderate objects.",
        priors_compared,
        [("cyclist",), ("van",)],
        "AOS",
    ),
    "teaching-types": Experiment(
        "One taught detector of all vehicles (base) against three (types). Easy objects.",
        types_compared,
        [("none", "dense", "auto")],
        "AP",
    ),
}
