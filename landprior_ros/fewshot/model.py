"""A model taken apart, so that categories can be added: extractor, bank, prior and card."""

import base64
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import count, takewhile
from pathlib import Path

import onnx

from landprior_ros.arrays import Array
from landprior_ros.errors import InputError
from landprior_ros.fewshot.bank_graph import bank_graph
from landprior_ros.fewshot.features.cnn import Cnn
from landprior_ros.fewshot.features.general import WINDOWS, GeneralFeatures
from landprior_ros.fewshot.features.hog import ROOT_MARGINS, Hog
from landprior_ros.fewshot.features.hog_parts import PART_MARGINS, HogParts
from landprior_ros.fewshot.features.hog_pyramid import hog_pyramid
from landprior_ros.fewshot.features.interface import ANCHORS, Features
from landprior_ros.fewshot.features.pyramid import Pyramid
from landprior_ros.fewshot.priors.prior import Prior
from landprior_ros.fewshot.weights import Weights
from landprior_ros.files import read_bytes, staged
from landprior_ros.model import archive
from landprior_ros.model.builder import FLOAT, as_model, beside, chain, ends
from landprior_ros.model.card import (
    ANY_OBJECT,
    DEFAULT_MAX_PIXELS,
    METADATA_KEY,
    Category,
    DetectorCard,
)
from landprior_ros.model.session import MAX_MODEL_BYTES, OpenModel, find_model, open_bytes
from landprior_ros.model.stages import FIRST_STAGE, TAUGHT_STAGE, needed_for, parse_model, stages
from landprior_ros.perception.names import canonical

BANK_KEY = f"{METADATA_KEY}.bank"
PRIOR_KEY = f"{METADATA_KEY}.prior"
UNTAUGHT = ("hog", "hog_parts")  # extractors that need no training, as models with no category
MAX_CATEGORIES = 200


@dataclass(frozen=True, eq=False)
class Model:
    features: Features
    card: DetectorCard
    bank: tuple[Weights, ...] = ()  # in the order of the card's banks
    priors: tuple[Prior, ...] = ()  # one for each source category
    any_object: Weights | None = None  # templates that propose things of every kind
    later_stages: tuple[onnx.GraphProto, ...] = ()  # which teaching leaves alone
    general: GeneralFeatures | None = None
    crop_bank: Mapping[str, Weights] = field(default_factory=dict)  # the taught stage's, by name

    @property
    def fingerprint(self) -> str:
        """The same for all models that see the same features, whatever they were taught."""
        digest = hashlib.sha256(self.features.kind.encode())
        if isinstance(self.features, Cnn):
            for tensor in self.features.extractor.initializer:
                digest.update(tensor.raw_data)
        return digest.hexdigest()

    def weights_of(self, name: str) -> Weights | None:
        if name == ANY_OBJECT:
            return self.any_object
        banks = (c.bank for c in self.card.categories if canonical(c.name) == canonical(name))
        return next((self.bank[self.card.banks.index(bank)] for bank in banks), None)

    def with_category(
        self, category: Category, dense: Weights | None, on_crops: Weights | None = None
    ) -> "Model":
        """A category of the same name, in any case, is replaced with all that it owned."""
        categories = {canonical(own.name): own for own in self.card.categories}
        categories[canonical(category.name)] = category
        if len(categories) > MAX_CATEGORIES:
            raise InputError(f"a model holds at most {MAX_CATEGORIES} categories")
        banks = dict(zip(self.card.banks, self.bank, strict=True))
        banks |= {category.bank: dense} if dense else {}
        card = self.card.model_copy(update={"categories": tuple(categories.values())})
        crop_bank = {**self.crop_bank, category.name: on_crops} if on_crops else self.crop_bank
        bank = tuple(banks[name] for name in card.banks)
        return replace(self, card=card, bank=bank, crop_bank=crop_bank)

    def with_prior(self, prior: Prior, origin: str = "the prior") -> "Model":
        """As its first source, and in place of one of the same category."""
        if prior.fingerprint != self.fingerprint:
            raise InputError(
                f"{origin} does not fit this model: it was learned on other features; "
                "learn one for it with `landprior prior`"
            )
        others = (own for own in self.priors if own.category != prior.category)
        return replace(self, priors=(prior, *others))

    def crediting(self, data: str) -> "Model":
        """With `data` added to what the card says that it learned from."""
        credit = f"Taught from {data}."
        known = self.card.training_data
        update = {"training_data": known if credit in known else f"{known} {credit}".strip()}
        return replace(self, card=self.card.model_copy(update=update))

    def graph(self) -> onnx.GraphProto:
        proposers = [self.any_object] if self.any_object and self.card.proposes_any_object else []
        dense = chain(self.features.extractor, bank_graph(self.features, [*self.bank, *proposers]))
        taught = [self.general.stage(self._on_crops)] if self.general else []
        return beside(dense, *self.later_stages, *taught)

    def opened(self) -> OpenModel:
        """To run, as its file would."""
        data = as_model(self.graph(), {METADATA_KEY: self.card.model_dump_json()})
        return open_bytes(data, "the new model", self.features.threads, "cpu")

    def to_bytes(self) -> bytes:
        arrays: dict[str, object] = {
            "maps": [output.name for output in self.features.extractor.output]
        }
        arrays |= {"channels": self.features.channels} if isinstance(self.features, Cnn) else {}
        arrays |= {"general": self.general.channels} if self.general else {}
        named = {str(index): weights for index, weights in enumerate(self.bank)}
        named |= {f"{TAUGHT_STAGE}{index}": weights for index, weights in enumerate(self._on_crops)}
        named |= {ANY_OBJECT: self.any_object} if self.any_object else {}
        for name, weights in named.items():
            arrays |= weights.arrays(name)
        packed = {BANK_KEY: archive.pack(arrays)}
        packed |= {_prior_key(index): prior.to_bytes() for index, prior in enumerate(self.priors)}
        metadata = {key: base64.b64encode(data).decode() for key, data in packed.items()}
        return as_model(self.graph(), {METADATA_KEY: self.card.model_dump_json(), **metadata})

    @property
    def _on_crops(self) -> list[Weights]:
        return [self.crop_bank[category.name] for category in self.card.on_crops]

    def save(self, path: Path) -> None:
        with staged(path) as draft:
            draft.write_bytes(self.to_bytes())


def read_model(name: str | Path, threads: int | None = None) -> Model:
    """A shipped model, a file, or one of the UNTAUGHT extractors."""
    if (kind := str(name).casefold()) in UNTAUGHT:
        pyramid = hog_pyramid(ROOT_MARGINS, PART_MARGINS if kind == "hog_parts" else None)
        features = (HogParts if kind == "hog_parts" else Hog)(pyramid, threads)
        return Model(features, DetectorCard(features=features.kind, max_pixels=DEFAULT_MAX_PIXELS))

    path = find_model(name)
    data = read_bytes(path, MAX_MODEL_BYTES)
    card = open_bytes(data, str(path), 1, "cpu").card_as(DetectorCard)
    stored = parse_model(data, str(path))
    packed = {entry.key: entry.value for entry in stored.metadata_props}
    with archive.unpacked(
        _decoded(packed, BANK_KEY), f"{path}: its stored templates are damaged"
    ) as arrays:
        bank = tuple(Weights.from_arrays(arrays, str(index)) for index in range(len(card.banks)))
        any_object = (
            Weights.from_arrays(arrays, ANY_OBJECT) if f"{ANY_OBJECT}.heads" in arrays else None
        )
        maps = arrays["maps"].tolist()
        extractor = needed_for(
            stored.graph, ends({name: (FLOAT, 2 if name == ANCHORS else 4) for name in maps})
        )
        stored_features = _features(card, extractor, arrays, threads)
        general = None
        if card.taught:
            graph = needed_for(stored.graph, ends({WINDOWS: (FLOAT, 2)}))
            general = GeneralFeatures(graph, arrays["general"].tolist(), card.taught, threads)
        crop_bank = {
            category.name: Weights.from_arrays(arrays, f"{TAUGHT_STAGE}{index}")
            for index, category in enumerate(card.on_crops)
        }
    keys = takewhile(packed.__contains__, map(_prior_key, count()))
    priors = tuple(Prior.from_bytes(_decoded(packed, key), str(path)) for key in keys)
    later = tuple(
        stage.graph
        for name, stage in stages(stored).items()
        if name not in (FIRST_STAGE, TAUGHT_STAGE)
    )
    return Model(stored_features, card, bank, priors, any_object, later, general, crop_bank)


def _prior_key(index: int) -> str:
    return f"{PRIOR_KEY}{index or ''}"


def _features(
    card: DetectorCard, extractor: onnx.GraphProto, arrays: dict[str, Array], threads: int | None
) -> Features:
    if card.features in ("cnn", "pyramid"):
        return (Cnn if card.features == "cnn" else Pyramid)(
            extractor, tuple(arrays["channels"].tolist()), threads
        )
    return (HogParts if card.features == "hog_parts" else Hog)(extractor, threads)


def _decoded(metadata: dict[str, str], key: str) -> bytes:
    try:
        return base64.b64decode(metadata.get(key, ""))
    except ValueError:
        return b""  # which is then reported as damaged
