"""The 32-channel HOG of Felzenszwalb et al., over a pyramid, as an ONNX graph.

Gradients are taken once an octave, and the levels within it differ in the size of their cells.
"""

import numpy as np
import onnx

from landprior_ros.fewshot.features.interface import ANCHORS, IMAGE, anchor_grid, planes
from landprior_ros.model.builder import END, FLOAT, INT64, Builder, Tensor

# Pixels; a root's cells are twice as large.
OCTAVES = 3
PART_CELLS = (4, 5, 6, 7)
LEVELS = OCTAVES * len(PART_CELLS)
SIGNED = 18
UNSIGNED = 9
BLOCKS = 4
CHANNELS = 32
ALIGNED = 20  # orientation planes; ONNX Runtime's fast convolutions want a multiple of four
CLIP = 0.2
HALVE = {"kernel_shape": [2, 2], "strides": [2, 2]}

Margins = tuple[int, int, int, int]  # cells above, left, below and right


def hog_pyramid(root_margins: Margins, part_margins: Margins | None) -> onnx.GraphProto:
    """`root0`, `root1`, … and with part margins `part0`, … at twice their resolution."""
    g = Builder("hog")
    anchors = []
    outputs = []
    pixels = planes(g, 2**OCTAVES, "edge")
    for octave in range(OCTAVES):
        pixels = g.AveragePool(pixels, **HALVE) if octave else pixels
        fine = _oriented_gradients(g, pixels)
        coarse = g.AveragePool(fine, **HALVE)
        for level, cell in enumerate(PART_CELLS, start=octave * len(PART_CELLS)):
            roots = _normalised(g, _histograms(g, coarse, cell))
            outputs.append(_with_margins(g, roots, root_margins, f"root{level}"))
            anchors.append(anchor_grid(g, roots, 2.0 * cell * 2**octave, 0.0))
            if part_margins:
                parts = _normalised(g, _histograms(g, fine, cell))
                outputs.append(_with_margins(g, parts, part_margins, f"part{level}"))
    g.Concat(*anchors, axis=0, name=ANCHORS)
    return g.graph(IMAGE, dict.fromkeys(outputs, (FLOAT, 4)) | {ANCHORS: (FLOAT, 2)})


def _oriented_gradients(g: Builder, pixels: Tensor) -> Tensor:
    """The strongest colour's gradient magnitude, in the plane of its nearest orientation."""
    framed = g.Pad(pixels, [0, 0, 1, 1] * 2, mode="edge")
    best: list[Tensor] = []
    for colour in range(3):

        def shifted(down: int, right: int, colour: int = colour) -> Tensor:
            ends = [colour + 1, down - 1 or END, right - 1 or END]
            return g.Slice(framed, [colour, 1 + down, 1 + right], ends, [1, 2, 3])

        dx = g.Sub(shifted(0, 1), shifted(0, -1))
        dy = g.Sub(shifted(1, 0), shifted(-1, 0))
        this = [g.Add(g.Mul(dx, dx), g.Mul(dy, dy)), dx, dy]
        if best:
            # Arithmetic in place of Where, which ONNX Runtime runs one element at a time.
            wins = g.Cast(g.Greater(this[0], best[0]), to=FLOAT)
            this = [
                g.Add(old, g.Mul(wins, g.Sub(new, old)))
                for old, new in zip(best, this, strict=True)
            ]
        best = this
    squared, dx, dy = best
    half_turns = g.Add(
        g.Mul(g.Atan(g.Div(dy, g.Add(dx, 1e-6))), 1 / np.pi), g.Cast(g.Less(dx, 0.0), to=FLOAT)
    )
    nearest = g.Cast(g.Add(g.Mul(half_turns, float(UNSIGNED)), SIGNED + 0.5), to=INT64)
    blank = g.ConstantOfShape(g.Mul(g.Shape(dx), [1, ALIGNED, 1, 1]))
    return g.ScatterElements(blank, g.Mod(nearest, SIGNED), g.Sqrt(squared), axis=1)


def _histograms(g: Builder, oriented: Tensor, cell: int) -> Tensor:
    """Each pixel votes bilinearly for its four nearest cells: signed bins, then unsigned ones."""
    before = cell // 2
    after = 2 * cell - 1 - cell // 2
    tent = np.maximum(0, 1 - np.abs(np.arange(2 * cell) - before + 0.5 - cell / 2) / cell)
    kernel = np.tile(np.outer(tent, tent), (ALIGNED, 1, 1, 1))
    pads = [before, before, after, after]
    signed = g.Conv(oriented, kernel, group=ALIGNED, strides=[cell, cell], pads=pads)
    both = np.r_[
        np.eye(SIGNED, ALIGNED), np.eye(UNSIGNED, ALIGNED) + np.eye(UNSIGNED, ALIGNED, UNSIGNED)
    ]
    return g.Conv(signed, both[..., None, None])


def _normalised(g: Builder, histograms: Tensor) -> Tensor:
    """Normalise by each of the four blocks around a cell, clip, and sum over blocks or bins."""
    unsigned = g.Slice(histograms, [SIGNED], [END], [1])
    energy = g.ReduceSum(g.Mul(unsigned, unsigned), [1])
    blocks = [np.pad(np.ones((2, 2)), [(y, 1 - y), (x, 1 - x)]) for y in (0, 1) for x in (0, 1)]
    norms = g.Sqrt(g.Conv(energy, np.array(blocks)[:, None], [1e-4] * BLOCKS, pads=[1] * 4))
    clipped = g.Clip(
        g.Mul(g.Unsqueeze(g.Reciprocal(norms), [2]), g.Unsqueeze(histograms, [1])), "", CLIP
    )

    bins = SIGNED + UNSIGNED
    mixing = np.zeros((CHANNELS, BLOCKS, bins))
    mixing[np.arange(bins), :, np.arange(bins)] = 0.5
    mixing[bins + np.arange(BLOCKS), np.arange(BLOCKS), :SIGNED] = SIGNED**-0.5  # texture
    shape = g.Concat([1, -1], g.Shape(histograms, start=2), axis=0)
    return g.Conv(g.Reshape(clipped, shape), mixing.reshape(CHANNELS, -1, 1, 1))


def _with_margins(g: Builder, cells: Tensor, margins: Margins, name: str) -> Tensor:
    """The last channel is 1 outside the image and 0 inside, so that truncation can be learned."""
    last = np.eye(CHANNELS)[-1].reshape(-1, 1, 1)
    return g.Add(g.Pad(g.Sub(cells, last), list(margins), "", [2, 3]), last, name=name)
