"""What the finished dense stage adds to the labels that the per-object stage trains on."""

from dataclasses import replace

import numpy as np

from landprior_ros.perception import boxes
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.detector import Detector
from landprior_ros.progress import progress
from landprior_ros.samples import DONT_CARE, Sample
from landprior_ros.training.detector.mix import BACKGROUND, MixPart, Targets, Vocabulary

MIN_SCORE = 0.15  # of the dense stage
MAX_IMAGES = 700  # of each set
MAX_FALSE_ALARMS = 4  # in each image
MAX_OVERLAP = 0.3  # IoU with a label, or share in an ignored region


def mined(data: MixPart, dense: Detector, vocabulary: Vocabulary) -> MixPart:
    """`dense` has one category for each group, named for it."""
    if data.spec.boxes == "detected":
        boxed = (
            _with_box(s, dense(s.image()), vocabulary) for s in progress(data.samples, "boxes")
        )
        return replace(data, samples=[sample for sample in boxed if len(sample.labels)])
    labelled = np.array(vocabulary.groups)[data.labelled(vocabulary)]
    if data.spec.boxes == "cut_out" or not len(labelled):
        return data
    samples = list(data.samples)
    for index in progress(range(0, len(samples), 1 + len(samples) // MAX_IMAGES), "mining"):
        found = dense(samples[index].image())
        samples[index] = _with_false_alarms(
            samples[index], found[found.named(*labelled)], vocabulary
        )
    return replace(data, samples=samples)


def _with_box(sample: Sample, found: Detections, vocabulary: Vocabulary) -> Sample:
    """A photo of one object gets the box of its group's most prominent detection."""
    found = found[found.named(vocabulary.groups[vocabulary.group_indices(sample.labels)[0]])]
    if not len(found):
        return replace(sample, labels=sample.labels[:0])
    best = (found.score**2 * boxes.areas(found.xyxy)).argmax()
    return replace(sample, labels=replace(sample.labels[0], xyxy=found.xyxy[best]))


def _with_false_alarms(sample: Sample, found: Detections, vocabulary: Vocabulary) -> Sample:
    labels = sample.labels
    groups = np.array([*vocabulary.groups, ""])[vocabulary.group_indices(labels)]
    on_own = boxes.iou(found.xyxy, labels.xyxy) * (found.category[:, None] == groups)
    ignored = boxes.coverage(found.xyxy, labels.xyxy[labels.named(DONT_CARE)])
    false = found.xyxy[np.c_[on_own, ignored].max(axis=1, initial=0) < MAX_OVERLAP]
    false = false[:MAX_FALSE_ALARMS]
    more = Targets(np.full(len(false), BACKGROUND), false)
    return replace(sample, labels=type(labels).concatenate([labels, more]))
