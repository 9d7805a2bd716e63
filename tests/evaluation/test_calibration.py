import numpy as np
import pytest
from scipy.special import expit

from landprior_ros.evaluation.calibration import platt


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_platt_finds_the_line_that_made_the_outcomes(dtype):
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 1, 5000).astype(dtype)
    correct = rng.random(5000) < expit(2.5 * logits - 1)
    assert platt(logits, correct) == pytest.approx((2.5, -1), abs=0.15)
