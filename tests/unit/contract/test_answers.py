"""How a command's answer is read."""

from tests.unit.contract import releases


def test_every_object_counts_in_any_order():
    """`token list` prints its tokens in the order of their random ids."""
    bare, described = '{"token": "a"}\n', '{"token": "b", "description": "c"}\n'
    expected = ["exit code 0", ".description:str", ".token:str"]
    assert releases.answer(0, bare + described) == releases.answer(0, described + bare) == expected
