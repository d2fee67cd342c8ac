import pickle
import random

import pytest

from fetchfe import FetchError
from fetchfe._expr.nodes import MAX_DEPTH, MAX_LENGTH, Call, Column, Constant
from fetchfe._expr.operator import REGISTRY
from fetchfe._expr.parsing import parse
from fetchfe._table.values import Kind

NAMES = ["unit price", "a-b", "size, (m)", "città", "0", "", "`", "a``b", "log", "class", "x\ny"]
NAMES += ["</script>", 'x"; DROP TABLE t; --', "[red]", "{0}", "1e5", "back\\"]
KINDS = dict.fromkeys([*"abc", *NAMES], Kind.NUMBER) | {"k": Kind.TEXT, "t": Kind.DATE}


@pytest.mark.parametrize(
    ("written", "canonical"),
    [
        ("b+a", "a + b"),
        ("2.0 * ((a))", "a * 2"),
        ("a + b * c", "b * c + a"),
        ("c + (b + a)", "a + b + c"),
        ("(a + b) + (c + a)", "a + b + (a + c)"),
        ("(a - b) - c", "a - b - c"),
        ("a - (b - c)", "a - (b - c)"),
        ("a / (b * c)", "a / (b * c)"),
        ("-a / b", "a * -1 / b"),
        ("a--1", "a - -1"),
        ("a / -0.0", "a / 0"),
        ("divide(`a`, 1E+30)", "a / 1e+30"),
        ("row_max(c, a, b)", "row_max(a, b, c)"),
        ("clip(a, high=.1, low=-2)", "clip(a, low=-2, high=0.1)"),
        ('neighbours(b, a, class="x", k=4.0)', 'neighbours(a, b, k=4, class="x")'),
    ],
)
def test_one_canonical_form(written, canonical):
    expr = parse(written, KINDS)
    assert expr.text == canonical
    assert len({expr, parse(canonical, KINDS), pickle.loads(pickle.dumps(expr))}) == 1


@pytest.mark.parametrize("text", NAMES)
def test_any_name_or_level_is_read_back(text):
    expr = Call(REGISTRY["equals"], [Column(text, Kind.NUMBER)], {"level": text})
    again = parse(expr.text, KINDS)
    assert (again.args[0].name, again.options["level"]) == (text, text)


def test_random_trees_are_read_back_with_the_same_structure():
    rng = random.Random(0)

    def tree(depth):
        if depth and rng.random() < 0.8:
            operator = REGISTRY[rng.choice(["add", "subtract", "multiply", "divide", "log"])]
            return Call(operator, [tree(depth - 1) for _ in operator.inputs])
        if rng.random() < 0.3:
            return Constant(rng.uniform(-1, 1) * 10.0 ** rng.randint(-300, 300))
        return Column(rng.choice(NAMES), Kind.NUMBER)

    def parts(expr):
        return [(part.text, getattr(part, "value", None)) for part in expr.walk()]

    for expr in (tree(4) for _ in range(300)):
        assert parts(parse(expr.text, KINDS)) == parts(expr)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("", "found the end"),
        ("sqare(a)", "Did you mean 'square'"),
        ("`unit prize`", "Did you mean 'unit price'"),
        ("a b", "backticks"),
        ("`a", "found '`a'"),
        ("a ^ 2", r"at character 3: .*x \*\* 2"),
        ("1e999", "finite"),
        ("log(a, b)", "takes 1 operand"),
        ("log(k)", "cannot take k, which is text"),
        ("bin(a)", "options of bin are: bins"),
        ("bin(a, bins=1e9)", "from 1 to 1000"),
        ("bin(a, bins=2, bins=3)", "bins twice"),
        ('hinge(a, at="x")', "finite number"),
        ('log(a, class="x")', "takes no class"),
        ("target_mean(k, class=1)", "double quotes"),
        ("rank(target_mean(k))", "reads the target"),
        ('__import__("os")', "Unknown operator"),
        pytest.param("(" * 10_000, "32 operations deep", id="brackets"),
        pytest.param("-" * 10_000, "32 operations deep", id="signs"),
        pytest.param("a" + "+a" * 10_000, "32 operations deep", id="sums"),
        pytest.param('"\\' * (MAX_LENGTH // 2), "Expected a column", id="quotes"),
        pytest.param("a" * (MAX_LENGTH + 1), "characters long", id="length"),
    ],
)
def test_a_mistake_is_explained(formula, message):
    with pytest.raises(FetchError, match=message):
        parse(formula, KINDS)


def test_whatever_can_be_built_can_be_read_back():
    a = expr = Column("a", Kind.NUMBER)
    for _ in range(MAX_DEPTH):
        expr = Call(REGISTRY["subtract"], [a, expr])
    assert parse(expr.text, KINDS) == expr
    with pytest.raises(FetchError, match="deep"):
        Call(REGISTRY["log"], [expr])
    with pytest.raises(FetchError, match="characters long"):
        Call(REGISTRY["log"], [Column("a" * MAX_LENGTH, Kind.NUMBER)])
    with pytest.raises(FetchError, match="finite"):
        Constant(float("nan"))
    with pytest.raises(FetchError, match="finite"):
        Call(REGISTRY["hinge"], [a], {"at": float("inf")})


def test_fuzzing_ends_in_a_formula_or_in_our_error():
    rng = random.Random(0)
    seeds = ["a / square(b + 1e3)", 'target_mean(cross(k, bin(a, bins=8)), class="x")', "hour(t)"]
    pieces = [*'abkt()+-*/,=`"\\ .09e\0\n²', "class=", "log(", "1e999", '"\\u12"', "`unit price`"]
    parsed = 0
    for _ in range(5000):
        text = list(rng.choice(seeds))
        for _ in range(rng.randint(1, 3)):
            start = rng.randrange(len(text) + 1)
            text[start : start + rng.randint(0, 3)] = rng.choices(pieces, k=rng.randint(0, 2))
        try:
            expr = parse("".join(text), KINDS)
        except FetchError:
            continue
        assert parse(expr.text, KINDS) == expr
        parsed += 1
    assert parsed > 100


def test_a_name_matches_its_only_other_spelling():
    kinds = dict.fromkeys(["DEBT", " income", "age"], Kind.NUMBER)
    names = [*kinds, "Age"]  # the last is hidden
    assert parse("debt / income", kinds, names=names).text == "DEBT / ` income`"
    for name in "Age", "AGE":
        with pytest.raises(FetchError, match=f"Unknown column '{name}'"):
            parse(f"log({name})", kinds, names=names)
