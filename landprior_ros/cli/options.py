"""Options that several commands share."""

from typing import Annotated

from typer import Option

Threads = Annotated[int | None, Option(help="CPU threads.  [default: up to 4]")]
Device = Annotated[str, Option(help="auto, cpu, cuda or tensorrt.")]
