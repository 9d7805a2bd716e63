"""What a user may choose when loading a model, checked against its card."""

from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Generic, TypeAlias

from landprior_ros.errors import InputError
from landprior_ros.model.card import Card, Category
from landprior_ros.model.session import OpenModel, Wanted
from landprior_ros.perception.names import canonical, category_for

Threshold: TypeAlias = float | Mapping[str, float] | None
Categories: TypeAlias = str | Sequence[str] | None

ALL = "all"
PIXEL_LIMITS = (64 * 64, 16_000_000)


class Configured(Generic[Wanted]):
    """An open model with the user's choices."""

    card_type: type[Wanted]

    def __init__(
        self,
        model: OpenModel,
        threshold: Threshold = None,
        categories: Categories = None,
        max_pixels: int | None = None,
    ) -> None:
        self.model = model
        self.card = model.card_as(self.card_type)
        self.thresholds = thresholds_for(self.card, threshold, categories)
        self.names = list(self.thresholds)  # the categories that it reports
        self.max_pixels = checked_pixels(self.card, max_pixels)


def thresholds_for(card: Card, threshold: Threshold, categories: Categories) -> dict[str, float]:
    """Each category that is to be reported, in the card's order, with its threshold."""
    thresholds = card.thresholds
    if isinstance(threshold, Mapping):
        thresholds |= {_known(card, n, "threshold"): _score(t) for n, t in threshold.items()}
    elif threshold is not None:
        thresholds = dict.fromkeys(thresholds, _score(threshold))

    asked = [categories] if isinstance(categories, str) else categories
    if asked is None:
        hidden = [c.name for c in card.categories if isinstance(c, Category) and c.on_request]
        wanted = [name for name in card.names if name not in hidden] or card.names
    elif not len(asked):
        raise InputError(f"categories is empty; give {ALL!r} or some of {', '.join(card.names)}")
    elif ALL in (canonical(str(name)) for name in asked):
        wanted = card.names
    else:
        wanted = [_known(card, name, "categories") for name in asked]
    return {name: score for name, score in thresholds.items() if name in wanted}


def checked_pixels(card: Card, max_pixels: int | None) -> int:
    if max_pixels is None:
        return card.max_pixels
    low, high = PIXEL_LIMITS
    if not (isinstance(max_pixels, Integral) and low <= max_pixels <= high):
        raise InputError(f"max_pixels is {max_pixels}; give width × height, {low:,} to {high:,}")
    return int(max_pixels)


def named_in(card: Card, name: str) -> str | None:
    """The card's own spelling of a category, if it has it."""
    names = {canonical(own): own for own in card.names}
    return names.get(canonical(name)) or names.get(category_for(name))


def _known(card: Card, name: object, option: str) -> str:
    known = named_in(card, str(name))
    if known is None:
        raise InputError(f"{option}: the model has no {name!r}; it has {', '.join(card.names)}")
    return known


def _score(value: object) -> float:
    if not (isinstance(value, Real) and 0 <= float(value) <= 1):
        raise InputError(f"threshold is {value!r}; give a score from 0 to 1")
    return float(value)
