"""A case for `test_operators.py`: both passes of the ridge regression, with dense matrices."""

import numpy as np


def cases(train, new, y):
    words = ["A", "B", "C"]  # R is too rare, and Z is unseen

    def expected():
        X, later = (
            np.column_stack([rows.k.isin([w]) for w in words]).astype(float)
            for rows in (train, new)
        )
        counts, centred = X.sum(axis=0), X - X.mean(axis=0)
        rarity = 1 + np.log(len(X) / counts)
        gram, slope = centred.T @ centred, centred.T @ y.to_numpy()
        penalty = 3 * np.average(rarity, weights=counts) / rarity
        inverse = np.linalg.inv(gram + np.diag(penalty))
        probe = np.random.default_rng(0).choice([-1, 1], len(X)) @ centred
        first, freedom = inverse @ slope, probe @ inverse @ probe
        noise = ((y - y.mean() - centred @ first) ** 2).sum() / (len(X) - freedom)
        seen, sure = first**2 * penalty, gram.diagonal() / (gram.diagonal() + penalty)
        penalty /= (seen.sum() / noise + 3) / (freedom + 3)
        penalty /= 1 + (seen * sure.sum() / seen.sum() - sure) / 2
        weights = np.linalg.solve(gram + np.diag(penalty), slope)
        return y.mean() + (later - X.mean(axis=0)) @ weights

    return {"word_score": ("word_score(k)", expected)}
