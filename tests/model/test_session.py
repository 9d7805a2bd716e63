import os

import pytest

from landprior_ros.errors import InputError
from landprior_ros.model.session import find_model, open_session


def test_a_process_pinned_to_one_core_takes_one_thread():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        session = open_session(find_model("door_handles").read_bytes(), "a model", threads=None)
    finally:
        os.sched_setaffinity(0, allowed)
    assert session.get_session_options().intra_op_num_threads == 1


@pytest.mark.parametrize("name", ["~nobody/a.onnx", "~no-such-user/a", "a" * 5000, "a\0", "", "."])
def test_a_name_that_is_no_file_is_an_input_error(name):
    with pytest.raises(InputError, match="no such model file"):
        find_model(name)
