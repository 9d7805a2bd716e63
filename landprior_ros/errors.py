"""The one exception that users are meant to read."""

from collections.abc import Iterator
from contextlib import contextmanager

MAX_SHOWN = 50
# The modules that setup.py's extras bring.
EXTRAS = {
    "tools": ("jinja2", "matplotlib", "shapely", "trimesh"),
    "train": ("onnxscript", "safetensors", "timm", "torch"),
}


class InputError(ValueError):
    """Something a user supplied cannot be used. The message names it and says why."""

    @property
    def problems(self) -> tuple[str, ...]:
        return self.args

    def __str__(self) -> str:
        if len(self.args) == 1:
            return str(self.args[0])
        more = [f"and {len(self.args) - MAX_SHOWN} more"] * (len(self.args) > MAX_SHOWN)
        return "\n  ".join([f"{len(self.args)} problems:", *self.args[:MAX_SHOWN], *more])


class Problems:
    """Collects InputErrors, so that a user sees them all at once."""

    def __init__(self) -> None:
        self._found: dict[str, None] = {}

    def add(self, problem: str) -> None:
        self._found[problem] = None

    @contextmanager
    def noted(self) -> Iterator[None]:
        """An error ends this block, and no more."""
        try:
            yield
        except InputError as error:
            self._found |= dict.fromkeys(error.problems)

    def __enter__(self) -> "Problems":
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        found = [*self._found, *(error.problems if isinstance(error, InputError) else ())]
        if found and (error is None or isinstance(error, InputError)):
            raise InputError(*found) from error


def missing_extra(what: str, extra: str) -> InputError:
    return InputError(f'{what} needs the {extra} extra: pip install "landprior_ros[{extra}]"')


@contextmanager
def naming_extras() -> Iterator[None]:
    """A module that an extra would have brought is an InputError with the line that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        for extra, modules in EXTRAS.items():
            if (error.name or "").partition(".")[0] in modules:
                raise missing_extra("this command", extra) from error
        raise
