import pytest

from landprior_ros.parallel import GPU_SHARE, ray_request

MIXED = [{"CPU": 16}, {"CPU": 2, "GPU": 1}]


@pytest.mark.parametrize(
    ("nodes", "gpu", "expected"),
    [
        (MIXED, False, {"num_cpus": 4}),
        (MIXED, True, {"num_cpus": 2, "num_gpus": GPU_SHARE}),
        ([{"CPU": 2}], True, {"num_cpus": 2}),
        ([{}], False, {"num_cpus": 4}),
    ],
)
def test_a_job_asks_ray_for_what_one_node_has(nodes, gpu, expected):
    assert ray_request(nodes, 4, gpu) == expected
