"""From the card of each older format to the present one. The graphs need no change."""

from typing import Any

# What format 1's CNN was tuned with.
_CNN_1 = {
    "suppression": {"overlap": 0.6},
    "close_ups": {
        "largest": 220,
        "smallest": 190,
        "side": 176,
        "scale": 0.4,
        "power": 1.5,
        "part": 0.7,
        "strip": (2.5, 0.2, 0.7),
    },
}


def migrated(card: dict[str, Any]) -> dict[str, Any]:
    if (card["kind"], card["format_version"]) == ("detector", 1):
        card = card | {"format_version": 2} | (_CNN_1 if card.get("features") == "cnn" else {})
    if (card["kind"], card["format_version"]) == ("landmarks", 1):
        card = card | {"format_version": 2}
    return card
