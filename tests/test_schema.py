import pytest

from landprior_ros import InputError
from landprior_ros.schema import parse_yaml

ALIASES = "a0: &a0 {x: 1}\n" + "".join(
    f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(40)
)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[" * 100_000, "nested too deeply"),
        ("".join(" " * n + "a:\n" for n in range(1000)), "nested too deeply"),
        ("&a [*a]", "nested too deeply"),
        (ALIASES, "aliases repeat too much"),
        ("day: 2024-13-45", "month"),
        ("a: !!bool maybe", "maybe"),
        ("#" * (2 << 20), "limit of 1 MB"),
    ],
    ids=lambda text: text[:12],
)
def test_yaml_that_cannot_be_loaded_is_an_input_error(text, cause):
    with pytest.raises(InputError, match=f"a.yaml: .*{cause}"):
        parse_yaml(text, "a.yaml")
