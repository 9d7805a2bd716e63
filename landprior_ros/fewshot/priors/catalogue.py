"""Every prior by its name."""

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.errors import InputError
from landprior_ros.fewshot.latent_svm import LatentSvm
from landprior_ros.fewshot.priors import dense, sparse
from landprior_ros.fewshot.priors.auto import STRENGTHS, auto_regulariser
from landprior_ros.fewshot.priors.prior import Prior
from landprior_ros.fewshot.regulariser import Operator, Regulariser

LINKS = {
    "dense": dense.all_to_all,
    "td2nd": dense.td2nd,
    "td2all": dense.td2all,
    "nb2all": dense.nb2all,
}
PAPERS = ("sv", "mv", *LINKS)
PRIORS = ("none", *PAPERS, "warm", "auto")


def check_prior(name: str, prior: Prior | None) -> None:
    if name not in PRIORS:
        raise InputError(f"there is no prior called {name!r}; choose from {', '.join(PRIORS)}")
    if prior is None and name not in ("none", "auto"):
        raise InputError(
            f"prior {name} needs source models, and this model has none; see `landprior prior`"
        )


def regularisers(
    name: str, prior: Prior | None, svm: LatentSvm, has_data: Array
) -> list[Regulariser]:
    """What the prior offers for the examples to choose from; only `auto` offers more than one."""
    check_prior(name, prior)
    if name == "none":
        return [Regulariser()]
    if prior is None:  # with no source, the views can still learn from each other
        return [auto_regulariser(STRENGTHS[-1], Regulariser(), svm.blank(), svm.blank())]

    source = svm.features.resampled(prior.mean, svm.widths)
    if name == "warm":
        return [Regulariser(mean=source)]
    sigma = sigma_of("dense" if name == "auto" else name, prior, svm, has_data)
    papers = Regulariser.from_sigma(sigma, svm.features.mask(svm.widths))
    if name == "auto":
        return [auto_regulariser(strength, papers, source, svm.blank()) for strength in STRENGTHS]
    return [papers]


def sigma_of(name: str, prior: Prior, svm: LatentSvm, has_data: Array) -> Operator:
    """One of the paper's Σ, on the target's layout of cells."""
    features = svm.features
    sources = np.stack([features.resampled(source, svm.widths) for source in prior.sources])
    if name in LINKS:
        return dense.dense_sigma(sources, LINKS[name](has_data))
    used = features.roots(features.mask(svm.widths))[..., 0]
    relations = (
        sparse.multi_view_relations(used, prior.shape)
        if name == "mv"
        else sparse.single_view_relations(used)
    )
    return sparse.sparse_sigma(np.stack([features.roots(source) for source in sources]), relations)
