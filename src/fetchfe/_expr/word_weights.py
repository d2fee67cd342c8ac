"""The sparse ridge regression behind `word_score`. Only a fit pays for importing SciPy."""

from itertools import zip_longest
from typing import Any

import numpy as np

from fetchfe._expr.regression import NumberEncoder, as_terms
from fetchfe._expr.small_groups import MIN_GROUP_SIZE, Floor
from fetchfe._expr.states import LinearModel, Words
from fetchfe._expr.word_index import bags_of, characters
from fetchfe._table.target import Target
from fetchfe._table.values import Floats, Indices, Keys, Values

MOST_WORDS = 20_000  # that one feature stores of one text column
_MOST_CHARACTERS = 30_000_000  # that one fit learns from
_PENALTY = 3.0
_DOUBT = 3.0  # degrees of freedom that speak for the first penalty
_STEPS = 10  # of conjugate gradients in a pass. More change the error by under a thousandth.


def fit_word_weights(target: Target, *operands: Values, floor: Floor) -> LinearModel:
    """One model per channel. For a class, it is one Newton step towards the log odds."""
    from scipy import sparse

    size = sum(characters(o) if isinstance(o, Keys) else 8 for o in operands)
    rows, most = np.flatnonzero(target.weight), 1 + int(_MOST_CHARACTERS / (size + 20))
    rows = rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int)]
    target, floor = target[rows], floor.on(rows)
    encoders = [
        _Text(o[rows], floor, origins) if isinstance(o, Keys) else NumberEncoder(o[rows], floor)
        for o, origins in zip_longest(operands, floor.origins)
    ]
    design = sparse.hstack([sparse.csr_array(each.design.T) for each in encoders], format="csr")
    ridge = _Ridge(design, target.weight, [encoder.priors for encoder in encoders])
    mean = target.weight @ target.channels / ridge.total
    weights = np.column_stack([ridge.weights(y) for y in (target.channels - mean).T])
    if target.classes:
        share = (mean * ridge.total + 0.5) / (ridge.total + 1)
        mean, weights = np.log(share / (1 - share)), weights / (share * (1 - share))
    shift, terms = as_terms(encoders, weights)
    return LinearModel(mean - (ridge.centre @ weights + shift), terms)


class _Ridge:
    """By conjugate gradients. `priors` are each operand's variances of its weights."""

    def __init__(self, design: Any, weight: Floats, priors: list[Floats]) -> None:
        self._design, self._turned, self._weight = design, design.T, weight
        self.total = max(weight.sum(), 1e-12)
        self.centre = self._turned @ weight / self.total
        self._mass = np.maximum(self._turned.power(2) @ weight - self.total * self.centre**2, 0)
        self._penalty = _PENALTY / np.concatenate(priors)
        self._operand = np.arange(len(priors)).repeat([*map(len, priors)])
        # Hutchinson's estimate of the degrees of freedom that the first pass takes.
        probe = np.random.default_rng(0).choice([-1, 1], len(weight)) * np.sqrt(weight)
        slope = self._turned @ probe - self.centre * probe.sum()
        self._freedom = slope @ self._solve(slope, self._penalty)

    def weights(self, y: Floats) -> Floats:
        """A first pass shows how much the words say: all together, in each text, and each alone.
        The second shrinks them by that, as in one step of MacKay's evidence procedure."""
        scale = np.abs(y).max(initial=0) or 1.0
        slope = self._turned @ (self._weight * y / scale)
        first = self._solve(slope, self._penalty)
        if not (seen := first**2 * self._penalty).any():
            return first
        residuals = y / scale - self._design @ first + self.centre @ first
        noise = self._weight @ residuals**2 / max(len(y) - self._freedom, 1)
        of_all = np.clip((seen.sum() / noise + _DOUBT) / (self._freedom + _DOUBT), 0.1, 10)
        expected = self._mass / (self._mass + self._penalty)
        seen *= expected.sum() / seen.sum()
        of_text = np.divide(*(np.bincount(self._operand, x) + _DOUBT for x in (seen, expected)))
        of_word = (seen + (2 - expected) * of_text[self._operand]) / 2
        return scale * self._solve(slope, self._penalty / (of_all * of_word), first)

    def _solve(self, slope: Floats, penalty: Floats, start: Floats | None = None) -> Floats:
        from scipy.sparse.linalg import LinearOperator, cg

        def curvature(v: Floats) -> Floats:
            return (
                self._turned @ (self._weight * (self._design @ v - self.centre @ v)) + penalty * v
            )

        shape, diagonal = (len(slope),) * 2, self._mass + penalty
        system = LinearOperator(shape, curvature, dtype=float)
        inverse = LinearOperator(shape, lambda v: v / diagonal, dtype=float)
        return cg(system, slope, start, rtol=1e-13, maxiter=_STEPS, M=inverse)[0]


class _Text:
    """A row of the design for each of the commonest words. A rare one is shrunk a little less."""

    def __init__(self, text: Keys, floor: Floor, origins: Indices | None) -> None:
        from scipy import sparse

        ids, starts, words = bags_of(text)
        counts = np.bincount(ids[floor.counted.repeat(np.diff(starts))], minlength=len(words))
        fewest = max(floor.fewest, MIN_GROUP_SIZE)
        if origins is not None:
            own = floor.once_each(origins).counted
            in_lookup = np.bincount(ids[own.repeat(np.diff(starts))], minlength=len(counts))
            counts[in_lookup < fewest] = 0
        least = np.sort(counts)[-MOST_WORDS:].min(initial=len(text))  # which spares sorting words
        common = np.flatnonzero(counts >= max(fewest, least))
        kept = np.array(sorted(common.tolist(), key=words.__getitem__), int)
        kept = kept[np.sort(np.argsort(-counts[kept], kind="stable")[:MOST_WORDS])]
        self.words = np.array([words[each] for each in kept.tolist()], object)
        places = np.full(len(counts), -1, np.int32)
        places[kept] = np.arange(len(kept))
        places = places[ids]
        starts = (starts - np.flatnonzero(places < 0).searchsorted(starts)).astype(np.int32)
        places = places[places >= 0]
        values = (np.maximum(np.diff(starts), 1) ** -0.5).repeat(np.diff(starts))
        self.design = sparse.csc_array((values, places, starts), (len(kept), len(text)))
        rarity = 1 + np.log(len(text) / counts[kept])
        self.priors = rarity * counts[kept].sum() / max(rarity @ counts[kept], 1)

    def term(self, weights: Floats) -> Words:
        return Words(self.words, weights)
