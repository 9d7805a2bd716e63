from importlib.util import find_spec

from tests.support import require

require(find_spec("torch"), "torch is not installed")
