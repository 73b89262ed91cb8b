import json
import random
from decimal import Decimal

import pytest
from pydantic import BaseModel

from writ import Undecided, current_call, exactjson, guard


def test_a_decimal_keeps_its_digits_and_its_type(writ):
    @guard
    def pay(order_id, amount):
        return amount, current_call().body

    with writ.task("shop", user="sam"):
        amount, body = pay("1", Decimal("49.900000000000000000010"))
    assert repr(amount) == "Decimal('49.900000000000000000010')"
    assert '"amount":49.900000000000000000010' in body


def test_defaults_are_checked_and_ignored_parameters_are_not_sent(writ):
    class Shop:
        @guard(ignore=["database"])
        def search(self, database, /, *, limit=100, price=None):
            return database, limit, price

    database = object()
    with writ.task("shop", user="sam"):
        assert Shop().search(database) == (database, 10, None)


@pytest.mark.parametrize("note", [float("nan"), Decimal("Infinity"), object(), {1}, b"x", "\ud800", {(1, 2): 3}])
def test_what_json_cannot_hold_is_refused(writ, note):
    @guard
    def pay(order_id, amount, note):
        raise AssertionError("it ran")

    with writ.task("shop", user="sam"), pytest.raises(Undecided, match="invalid_request"):
        pay("1", 1, note)


def test_functions_whose_calls_cannot_be_bound_are_refused():
    def generator():
        yield

    for function in (generator, lambda *args: None, lambda **kwargs: None):
        with pytest.raises(TypeError):
            guard(function)


class Line(BaseModel):
    count: int


@pytest.mark.parametrize(
    ("sent", "allowed", "want"),
    [
        (Decimal("80.00"), "50", Decimal(50)),
        (80.0, "50", 50.0),
        (80, "49.50", 49.5),
        (True, "1", 1),
        (Line(count=80), '{"count":50}', Line(count=50)),
        ({"a": [Decimal("1.0"), 2]}, '{"a":[1.0,3],"b":null}', {"a": [Decimal("1.0"), 3], "b": None}),
    ],
)
def test_a_changed_argument_has_the_type_that_was_sent(sent, allowed, want):
    assert repr(exactjson.in_types_of(sent, exactjson.decode(allowed))) == repr(want)


@pytest.mark.parametrize("allowed", ["0.1000000000000000000001", "9007199254740993", "1e400"])
def test_a_float_is_never_rounded(allowed):
    with pytest.raises(ValueError, match="digits"):
        exactjson.in_types_of(1.5, exactjson.decode(allowed))


def test_any_json_is_written_as_it_was_read():
    rng = random.Random(1)

    def value(depth):
        digits = lambda: str(rng.randrange(10 ** rng.randrange(1, 30)))  # noqa: E731
        match rng.randrange(4 if depth else 2):
            case 0:
                return rng.choice(["", "-"]) + digits() + rng.choice(["", "." + digits() + "0"]) + rng.choice(["", "e5", "E-07"])
            case 1:
                return json.dumps("".join(rng.choices('"\\\n1.5:é😀', k=5)), ensure_ascii=False)
            case 2:
                return "[" + ",".join(value(depth - 1) for _ in range(3)) + "]"
        return "{" + ",".join(f'"k{n}":{value(depth - 1)}' for n in range(3)) + "}"

    for text in [value(3) for _ in range(500)] + ["-0"]:
        assert exactjson.encode(exactjson.decode(text)) == text
