"""Options that several commands share."""

from typing import Annotated

from typer import Option

Threads = Annotated[int | None, Option(help="CPU threads.  [default: up to 4]")]
Device = Annotated[str, Option(help="auto, cpu or cuda.")]
Ray = Annotated[
    str | None, Option(metavar="ADDRESS", help="Spread the work over Ray: `local`, or a cluster.")
]
MODELS = "cars, door_handles, light_switches, room_door_handles or an .onnx file."
