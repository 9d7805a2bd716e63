"""Real rclpy over real DDS. Run these through `make test`, which keeps them on loopback."""

import os
from importlib.util import find_spec

import pytest

from tests.support import require

require(find_spec("rclpy"), "no ROS 2 here: run the tests through scripts/ros-env")
require("loopback" in os.environ.get("FASTRTPS_DEFAULT_PROFILES_FILE", ""), "use scripts/ros-env")


@pytest.fixture
def ros(tmp_path):
    from tests.nodes.harness import Harness

    with Harness(tmp_path) as harness:
        yield harness
