"""Assessments side by side: as a plot, and as one HTML page that needs no other file."""

import base64
import io
from pathlib import Path

import cv2
import jinja2
import numpy as np
from matplotlib.figure import Figure

from landprior_ros.evaluation.assessment import Assessment, Case, Curve
from landprior_ros.files import staged
from landprior_ros.model.card import VIEWS
from landprior_ros.perception.drawing import annotated
from landprior_ros.perception.images import shrunk

TRUTH = (0, 255, 0)
LONGEST_NAME = 45  # in a plot
PICTURE_PIXELS = 400_000

Models = dict[str, dict[str, Assessment]]  # by model, then by category


def write_report(models: Models, data: str, images: int, path: Path) -> None:
    folder = jinja2.FileSystemLoader(Path(__file__).parent)
    template = jinja2.Environment(loader=folder, autoescape=True).get_template("report.html")
    sections = []
    for category in dict.fromkeys(name for assessed in models.values() for name in assessed):
        own = {
            model: assessed[category] for model, assessed in models.items() if category in assessed
        }
        figure = curves({category: {m: a.curve() for m, a in own.items()}})
        plot = io.BytesIO()
        figure.savefig(plot, format="png", dpi=100)
        sections.append((category, _encoded(plot.getvalue()), own))
    page = template.render(
        data=data, images=images, sections=sections, views=VIEWS, picture=_picture
    )
    with staged(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")


def curves(plots: dict[str, dict[str, Curve]]) -> Figure:
    """A plot for each title, with a line for each name."""
    figure = Figure(figsize=(5.5 * len(plots), 4), layout="constrained")
    for index, (title, named) in enumerate(plots.items(), start=1):
        axes = figure.add_subplot(1, len(plots), index)
        first = next(iter(named.values()))
        lines = [axes.plot(curve.x, curve.y)[0] for curve in named.values()]
        axes.set(xlabel=first.x_title, ylabel=first.y_title, ylim=(0, 101), xlim=(0, None))
        axes.grid(alpha=0.3)
        for text in (
            axes.set_title(title[-LONGEST_NAME:]),
            *axes.legend(lines, [name[-LONGEST_NAME:] for name in named]).get_texts(),
        ):
            text.set_parse_math(False)  # names are text, whatever they hold
    return figure


def _picture(case: Case) -> str:
    image = annotated(case.sample.image(), case.found, case.points)
    weight = max(1, round(min(image.shape[:2]) / 400))
    for corners in case.true_xyxy.astype(int).reshape(-1, 2, 2).tolist():
        cv2.rectangle(image, *corners, TRUTH, weight)
    for point in case.true_xy.astype(np.int32).tolist():
        cv2.drawMarker(image, point, TRUTH, cv2.MARKER_CROSS, 12 * weight, 2 * weight)
    return _encoded(
        cv2.imencode(".jpg", shrunk(image, PICTURE_PIXELS), [cv2.IMWRITE_JPEG_QUALITY, 80])[
            1
        ].tobytes()
    )


def _encoded(data: bytes) -> str:
    return base64.b64encode(data).decode()
