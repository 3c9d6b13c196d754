"""Misusing the op builder raises, and never crashes."""

import pytest

from tilewright._C import Builder

ONE = {"value": "1 : i32"}


@pytest.mark.parametrize(
    "arguments, error, message",
    [
        ((9, 0, "arith.constant", [], ["i32"], ONE, []), IndexError, "no block 9"),
        ((0, 9, "arith.constant", [], ["i32"], ONE, []), IndexError, "no location 9"),
        ((0, 0, "arith.addi", [9, 9], ["i32"], {}, []), IndexError, "no value 9"),
        ((0, 0, "arith.nothing", [], [], {}, []), ValueError, "no op named"),
        ((0, 0, "arith.constant", [], ["tensor<"], ONE, []), ValueError, "cannot parse 'tensor<'"),
        ((0, 0, "arith.constant", [], [""], ONE, []), ValueError, "cannot parse"),
        ((0, 0, "arith.constant", [], ["i32"], {"value": "1 : : i32"}, []), ValueError, "cannot parse"),
        ((0, 0, "scf.if", [], [], {}, [0]), ValueError, "only one region"),
    ],
)
def test_refused_op(arguments, error, message):
    with pytest.raises(error, match=message):
        Builder().create(*arguments)


def test_op_cannot_hold_its_own_block():
    builder = Builder()
    outer, inner = builder.create_block([])[0], builder.create_block([])[0]
    builder.create(outer, 0, "scf.execute_region", [], [], {}, [inner])
    with pytest.raises(ValueError, match="cannot hold the block"):
        builder.create(inner, 0, "scf.execute_region", [], [], {}, [outer])


@pytest.mark.parametrize("name", ["arith.addi", "scf.for", "scf.if", "tile.load", "tile.reduce", "func.func"])
def test_malformed_op_is_reported_at_its_call_chain(name):
    builder = Builder()
    place = builder.call_location(builder.file_location("a.py", 1, 2), builder.file_location("b.py", 3, 4))
    builder.create(0, place, name, [], [], {}, [])
    message, stack = builder.verify()
    assert name in message
    assert stack == [("a.py", 1, 2), ("b.py", 3, 4)]
    with pytest.raises(ValueError, match=name):
        builder.print()


def test_value_of_an_abandoned_block():
    builder = Builder()
    _, (value,) = builder.create_block([("i32", 0)])
    builder.create(0, 0, "arith.addi", [value, value], ["i32"], {}, [])
    assert "a block that no op holds" in builder.verify()[0]
