"""How far off a detector's estimates in metres are: a part of its card."""

from math import isclose

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt

SAME_SIZE = 0.05  # rectified images of one camera differ a little from day to day


class ErrorModel(BaseModel):
    """Standard deviations for an object in plain view with a score of 1, and how they grow."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    range: PositiveFloat = 0.036  # along the line of sight, as a share of the distance
    across: PositiveFloat = 0.036  # to the side, as a share of the object's height
    vertical: PositiveFloat = 0.011  # likewise
    yaw: PositiveFloat = 0.066  # radians, front and back apart
    size: PositiveFloat = 0.09  # as a share of the length or width
    # All but `size` are multiplied by 1 + low_score·(1 - score) + hidden·(the share hidden).
    low_score: PositiveFloat = 4.0
    hidden: PositiveFloat = 0.3
    # Added for an object that the image's edge cuts off by two thirds: to the range, as a share of
    # its length, and to `yaw`.
    cut_off: PositiveFloat = 0.84
    cut_off_yaw: PositiveFloat = 0.56
    # Added to `range`, and never fitted: one image cannot tell a larger car from a nearer one, and
    # the cars of other streets differ from those trained on.
    range_margin: float = Field(0.05, ge=0)
    # The numbers were measured on one camera, which is known by the size of its images. For any
    # other they are multiplied by `other_camera`, which is never fitted either.
    image_size: tuple[PositiveInt, PositiveInt] = (1242, 375)
    other_camera: float = Field(2, ge=1)

    def for_camera(self, size: tuple[int, int]) -> "ErrorModel":
        """From another height, an object's middle appears elsewhere."""
        if self.factor_for(size) == 1:
            return self
        return self.model_copy(update={"vertical": max(self.vertical, self.across)})

    def factor_for(self, size: tuple[int, int]) -> float:
        sides = zip(sorted(size), sorted(self.image_size), strict=True)
        return 1 if all(isclose(a, b, rel_tol=SAME_SIZE) for a, b in sides) else self.other_camera
