"""Made-up texts: a fit on many rows, and fits on words that say nothing of the target.

python -m benchmarks.texts scale [--rows 1000000] [--words 50] [--budget 60]
python -m benchmarks.texts noise [--runs 20] [--budget 3]
"""

import resource
import time
import warnings
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from itertools import product

import numpy as np
import pandas as pd

from fetchfe import FetchTransformer, FetchWarning

SYLLABLES = [consonant + vowel for consonant in "bdklmnrstv" for vowel in "aeiou"]
VOCABULARY = np.array(list(map("".join, product(SYLLABLES, repeat=3))), object)


def texts(rows: int, words: int, rng: np.random.Generator) -> tuple[list[str], np.ndarray]:
    """With Zipf's frequencies, and the sum of each text's hidden weights."""
    weights, written, sums = rng.normal(size=len(VOCABULARY)), [], []
    for size in np.diff([*range(0, rows, 10_000), rows]):
        ranks = (len(VOCABULARY) ** rng.random((size, words))).astype(int)
        written += map(" ".join, VOCABULARY[ranks].tolist())
        sums.append(weights[ranks].sum(axis=1) / np.sqrt(words))
    return written, np.concatenate(sums)


def scale(args: Namespace) -> None:
    rng = np.random.default_rng(0)
    written, effect = texts(args.rows, args.words, rng)
    X = pd.DataFrame({"review": written, "size": rng.normal(size=args.rows)})
    del written
    y = effect + X["size"] / 2 + rng.normal(0, 0.5, args.rows)
    search, start = FetchTransformer(time_budget=args.budget or 60, n_jobs=1), time.process_time()
    plan = search.set_params(random_state=0).fit(X, y).plan_
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"Fit: {time.process_time() - start:.0f} s of CPU and {peak:.2f} GB at the peak.")
    print(f"Gain: {search.gain_.estimate:.1f}%, from", *plan.formulas.values())
    for share, longer in ((20, 1), (5, 1), (20, 4)):
        new = X[: args.rows // share]
        new = new.assign(review=texts(len(new), args.words * longer, rng)[0])
        start, words = time.process_time(), len(new) * args.words * longer
        plan.transform(new)
        each = (time.process_time() - start) / words * 1e6
        print(f"Transform: {len(new):,} rows, {words:,} words, {each:.2f} µs a word.")


def noise(args: Namespace) -> None:
    empty = 0
    for run in range(args.runs):
        rng, rows = np.random.default_rng(run), (300, 1_000, 3_000, 600)[run % 4]
        X = pd.DataFrame(
            {
                "title": rng.choice(texts(rows // (1 + run % 2 * 4), 4, rng)[0], rows),
                "review": texts(rows, 30, rng)[0],
                "id": [f"order-{rng.integers(2**48):x}" for _ in range(rows)],
                "size": rng.normal(size=rows),
            }
        )
        y = (
            rng.integers(classes, size=rows)
            if (classes := (0, 2, 4)[run % 3])
            else rng.random(rows)
        )
        search = FetchTransformer(time_budget=args.budget or 3, n_jobs=1, random_state=run)
        formulas = search.fit(X, y).plan_.formulas
        empty += not formulas
        print(run, rows, search.task_, *formulas.values(), flush=True)
    print(f"Empty plans: {empty} of {args.runs}.")


def main() -> None:
    parser = ArgumentParser(description=__doc__, formatter_class=RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=["scale", "noise"])
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--words", type=int, default=50, help="in each row")
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--budget", type=float, help="seconds for each fit")
    args = parser.parse_args()
    with warnings.catch_warnings(action="ignore", category=FetchWarning):
        (scale if args.measure == "scale" else noise)(args)


if __name__ == "__main__":
    main()
