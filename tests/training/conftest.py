import os
from importlib.util import find_spec

import pytest

from tests.support import require

require(find_spec("torch"), "torch is not installed")

# No test may pass only where a backbone has been downloaded before.
os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_CACHE=os.devnull)

TINY = {"categories": ["Car"], "pretrained": False, "canvas": [192, 128], "batch": 2, "steps": 4}
TINY |= {"backbone": "mobilenetv4_conv_small_050"}


@pytest.fixture(scope="package", autouse=True)
def one_thread():
    """Beside a busy core, torch's threads spend most of a tiny step waiting for each other."""
    import torch

    torch.set_num_threads(1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OMP_NUM_THREADS", "1")
        yield


def augmenter_of(samples, recipe, **spec):
    from landprior_ros.training.detector import mix, mosaic
    from landprior_ros.training.recipe import DataSet

    part = mix.prepared(samples, DataSet(path="set", share=1, holdout=0, **spec), recipe)
    return mosaic.Augmenter([part], mix.Vocabulary(recipe, recipe.categories), recipe)
