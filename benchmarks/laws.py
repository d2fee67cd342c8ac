"""Textbook laws among ten unrelated columns, with 5% noise: is the law first, and nearly alone?

python -m benchmarks.laws
"""

from argparse import Namespace

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

from benchmarks import command
from benchmarks.ledger import Ledger, Row
from fetchfe import FetchTransformer
from fetchfe._expr.computing import Applier
from fetchfe._expr.parsing import parse
from fetchfe._table.values import Kind

ROWS, UNRELATED, NOISE = 3_000, 10, 0.05
SAME_ORDER = 0.9999  # rank correlation

# Each law, and the range of each of its variables.
LAWS = {
    "gravity": ("m1 * m2 / square(r)", {"m1": (1, 10), "m2": (1, 10), "r": (1, 5)}),
    "ohm": ("voltage / resistance", {"voltage": (5, 240), "resistance": (10, 100)}),
    "ideal gas": ("n * T / V", {"n": (0.5, 5), "T": (250, 500), "V": (0.01, 0.1)}),
    "kinetic energy": ("mass * square(speed)", {"mass": (1, 100), "speed": (2, 30)}),
    "pendulum": ("sqrt(length / g)", {"length": (0.2, 3), "g": (1.6, 25)}),
    "body mass": ("weight / square(height)", {"weight": (45, 130), "height": (1.45, 2.05)}),
    "reynolds": (
        "density * speed * width / viscosity",
        {"density": (700, 1400), "speed": (0.5, 5), "width": (0.02, 0.3), "viscosity": (1, 9)},
    ),
    "stefan": ("area * power(T, exponent=4)", {"area": (0.5, 10), "T": (300, 900)}),
    "poiseuille": (
        "pressure * power(r, exponent=4) / (viscosity * L)",
        {"pressure": (100, 900), "r": (1, 2), "viscosity": (1, 5), "L": (5, 30)},
    ),
    "centripetal": ("m * square(v) / r", {"m": (1, 20), "v": (3, 25), "r": (2, 15)}),
    "kepler": ("sqrt(power3(a) / M)", {"a": (1, 6), "M": (0.3, 8)}),
    "drag": ("rho * area * square(v)", {"rho": (0.5, 1.5), "area": (1, 6), "v": (10, 50)}),
    "resistivity": ("rho * L / area", {"rho": (1, 10), "L": (1, 50), "area": (0.5, 4)}),
    "heat": (
        "m * c * (T2 - T1)",
        {"m": (1, 10), "c": (400, 4000), "T1": (270, 310), "T2": (320, 380)},
    ),
    "conduction": (
        "k * (T_hot - T_cold) / d",
        {"k": (0.5, 5), "T_hot": (40, 100), "T_cold": (0, 30), "d": (0.05, 0.4)},
    ),
    "pythagoras": ("sqrt(square(a) + square(b))", {"a": (1, 20), "b": (1, 20)}),
    "parallel": ("R1 * R2 / (R1 + R2)", {"R1": (10, 200), "R2": (10, 200)}),
    "velocity": ("u + a * t", {"u": (0, 30), "a": (0.5, 5), "t": (1, 10)}),
    "michaelis": ("V_max * S / (K + S)", {"V_max": (5, 50), "S": (0.5, 10), "K": (0.5, 10)}),
    "slope": (
        "(y2 - y1) / (x2 - x1)",
        {"y1": (0, 40), "y2": (50, 100), "x1": (0, 4), "x2": (6, 10)},
    ),
}


def fit_law(name: str, seed: int, args: Namespace) -> Row:
    """Even seeds scale the noise by the law's spread, and odd ones by each row's value."""
    text, ranges = LAWS[name]
    rng = np.random.default_rng([seed, list(LAWS).index(name)])
    columns = {column: rng.uniform(*bounds, ROWS) for column, bounds in ranges.items()}
    for letter in "ABCDEFGHIJ"[:UNRELATED]:
        columns[f"other_{letter}"] = rng.uniform(1, 10, ROWS) * 10 ** rng.uniform(-1, 2)
    kinds = dict.fromkeys(columns, Kind.NUMBER)
    law = parse(text, kinds)
    truth = Applier(dict(columns), ROWS, {}).values(law)
    y = truth + NOISE * (truth if seed % 2 else truth.std()) * rng.normal(size=ROWS)
    X = pd.DataFrame(columns).sample(frac=1, axis=1, random_state=rng)
    search = FetchTransformer(args.model, time_budget=args.budget, n_jobs=args.jobs)
    features = search.set_params(random_state=seed).fit_transform(X, y)
    if not search.formulas_:
        return {"first": "", "features": 0, "same_order": False, "as_short": False}
    column, first = next(iter(search.formulas_.items()))
    return {
        "first": first,
        "features": len(search.formulas_),
        "same_order": bool(abs(spearmanr(features[column], truth).statistic) > SAME_ORDER),
        "as_short": parse(first, kinds).size <= law.size,
    }


def measure(args: Namespace, ledger: Ledger) -> None:
    for name in [list(LAWS)[task] for task in args.only or range(len(LAWS))]:
        key = {"model": args.model, "budget": args.budget, "seed": args.seed, "law": name}
        ledger.fill(key, fit_law, name, args.seed, args)


def summarise(args: Namespace, rows: pd.DataFrame) -> None:
    for (model, budget, seed), runs in rows.groupby(["model", "budget", "seed"]):
        shown = runs.set_index("law")[["first", "features", "same_order", "as_short"]]
        command.show(f"{model}, {budget} s, seed {seed}", shown)
        first = shown.same_order & shown.as_short
        alone = first & (shown.features <= 2)
        print(f"First: {first.sum()} of {len(runs)}. With at most one more: {alone.sum()}.\n")


def main() -> None:
    parser = command.options(__doc__, tables=False)
    parser.add_argument("--model", default="lightgbm")
    parser.add_argument("--budget", type=int, default=15, help="seconds for each fit")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    values = ["first", "features", "same_order", "as_short"]
    ledger = Ledger(args.results / "laws.csv", ["model", "budget", "seed", "law"], values)
    command.run(args, ledger, measure, summarise)


if __name__ == "__main__":
    main()
