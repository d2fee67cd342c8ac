"""The environment: the table is the state, and every active column takes one action a step."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from fetchfe._expr.nodes import Expr
from fetchfe._expr.operator import REGISTRY
from fetchfe._policy.spaces import ACTIONS, DELETE, NEEDS_PARTNER, TERMINATE, Draws
from fetchfe._search.crediting import Creditor
from fetchfe._search.drafting import Drafter
from fetchfe._search.observing import State
from fetchfe._search.presets import Settings
from fetchfe._search.scene import Scene
from fetchfe._table.values import Floats

_COSTLY_ROWS_PER_STEP = 10_000  # rows × candidates of costly operators
_SAME_COLUMN = 0.9995  # correlation
_COMPARED_COLUMNS = 200
_IDLE_SHARE = 0.003  # of importance, below which deleting a column earns credit
_ADMISSION_NOISE = 0.25


@dataclass
class Move:
    """One column's action. `formulas` holds one per class, the best first once credited."""

    episode: int
    slot: int
    draw: int
    action: str
    picked: tuple[Expr, ...]
    formulas: list[Expr] = field(default_factory=list)
    credit: float = 0.0
    admitted: bool = False


class Step(NamedTuple):
    states: list[State]
    moves: list[Move]


class Environment:
    """Lives for one epoch. `tried` maps an action's text to the last epoch that took it."""

    def __init__(
        self,
        scene: Scene,
        creditor: Creditor,
        settings: Settings,
        linear: bool,
        tried: dict[str, int],
        epoch: int,
    ) -> None:
        self._scene, self._creditor, self._settings = scene, creditor, settings
        self._linear, self._tried, self._epoch = linear, tried, epoch
        self.drafter = Drafter(scene, settings, linear)
        self._admitted: set[Expr] = set()
        self.credits: dict[Expr, float] = {}  # of every candidate screened

    def step(self, states: Sequence[State], draws: Draws) -> Step:
        moves = list(self._choose(states, draws))
        self._credit(moves, states)
        by_episode: list[list[Move]] = [[] for _ in states]
        for move in moves:
            by_episode[move.episode].append(move)
        return Step(list(map(self._advance, states, by_episode)), moves)

    def open(self, costly: bool) -> None:
        """Screen the operators' customary first uses."""
        operators = [REGISTRY[name] for name in sorted(self._settings.operators)]
        drafts = [
            (formula, args)
            for operator in operators
            if operator.costly == costly
            for args, formulas in self.drafter.openers(operator)
            for formula in formulas
        ]
        self.screen([formula for formula, _ in drafts], [args for _, args in drafts], halve=costly)

    def screen(
        self, formulas: Sequence[Expr], parents: Sequence[Sequence[Expr]], halve: bool = True
    ) -> None:
        credits = self._creditor.credits(formulas, parents, halve)
        self.credits.update(zip(formulas, credits.tolist(), strict=True))

    def distinct(
        self, formulas: Sequence[Expr], known: Sequence[Expr], most: int, same: float = _SAME_COLUMN
    ) -> list[Expr]:
        """The first formulas that are neither constant nor a copy of a column before them."""
        known = known[-_COMPARED_COLUMNS:]
        catalogue = self._scene.catalogue
        form = 0 if self._linear else 3  # a tree sees only the ranks
        seen = [catalogue.profile(expr).forms[form] for expr in known]
        block = np.zeros((len(seen) + most, catalogue.rows), np.float32)
        block[: len(seen)] = seen or 0
        kept: list[Expr] = []
        for formula in formulas:
            if len(kept) == most:
                break
            values = catalogue.profile(formula).forms[form]
            if values.any() and np.abs(block @ values).max() < same * catalogue.rows:
                block[len(seen) + len(kept)] = values
                kept.append(formula)
        return kept

    def _choose(self, states: Sequence[State], draws: Draws) -> Iterator[Move]:
        """Take each column's first draw that has not been tried lately, or else its last."""
        costly_left = int(np.clip(_COSTLY_ROWS_PER_STEP // self._scene.catalogue.fitter.rows, 2, 8))
        actions, partners = draws.action.tolist(), draws.partner.tolist()
        turns = [
            (episode, slot)
            for episode, state in enumerate(states)
            for slot, column in enumerate(state.columns)
            if column not in state.retired
        ]
        if any(REGISTRY[name].costly for name in self._settings.operators):
            # Costly operators are rationed, so important columns go first.
            shares = self._scene.shares([states[e].columns[slot] for e, slot in turns])
            priority = (np.maximum(shares, 0) + 0.01) / self._scene.rng.exponential(size=len(turns))
            turns = [turns[i] for i in np.argsort(-priority)]
        for episode, slot in turns:
            columns = states[episode].columns
            move = None
            for draw, index in enumerate(actions[episode][slot]):
                action, picked = ACTIONS[index], (columns[slot],)
                operator = REGISTRY.get(action)
                if operator is None:
                    move = Move(episode, slot, draw, action, picked)
                    break
                if operator.costly and not costly_left:
                    continue
                if NEEDS_PARTNER[index]:
                    picked += (columns[partners[episode][slot][draw]],)  # type: ignore[assignment]
                texts = [expr.text for expr in picked]
                key = "|".join([action, *(sorted(texts) if operator.commutative else texts)])
                move = Move(episode, slot, draw, action, picked)
                if key not in self._tried:
                    self._tried[key] = self._epoch
                    break
            if move is not None:
                if operator := REGISTRY.get(move.action):
                    move.formulas = self.drafter.formulas(operator, move.picked)
                    costly_left -= operator.costly and costly_left > 0
                yield move

    def _credit(self, moves: Sequence[Move], states: Sequence[State]) -> None:
        new = {f: move.picked for move in moves for f in move.formulas if f not in self.credits}
        self.screen(list(new), list(new.values()))
        deletions = [move for move in moves if move.action == DELETE]
        shares = self._scene.shares([move.picked[0] for move in deletions])
        for move, credit in zip(deletions, deletion_credit(shares), strict=True):
            move.credit = credit
        for move in moves:
            if move.formulas:
                move.formulas.sort(key=lambda formula: -self.credits[formula])
                is_known = move.formulas[0] in states[move.episode].columns
                move.credit = 0.0 if is_known else self.credits[move.formulas[0]]

    def _advance(self, state: State, moves: list[Move]) -> State:
        """Apply the moves with the most credit. Applying all would double the table each step."""
        rng = self._scene.rng
        noise = _ADMISSION_NOISE * rng.gumbel(size=len(moves))
        order = np.argsort(-noise - [move.credit for move in moves])
        ranked = [moves[i] for i in order]

        known = self._admitted.union(state.table)
        hopeful = {
            move.formulas[0]: move
            for move in ranked
            if move.formulas and move.formulas[0] not in known
        }
        most = int(rng.integers(1, self._settings.admitted + 1))
        added = self.distinct(list(hopeful)[: 4 * most], state.columns, most)
        self._admitted.update(added)
        deleted = [move for move in ranked if move.action == DELETE][: rng.integers(0, 2)]
        for move in [*map(hopeful.__getitem__, added), *deleted]:
            move.admitted = True

        gone = {move.picked[0] for move in deleted}
        ended = {move.picked[0] for move in moves if move.action == TERMINATE}
        return replace(
            state,
            table=(*(expr for expr in state.table if expr not in gone), *added),
            columns=(*state.columns, *added),
            retired=state.retired | gone | ended,
            step=state.step + 1,
            credit=state.credit + sum(move.credit for move in moves if move.admitted),
        )


def deletion_credit(shares: Floats) -> Floats:
    """A little for removing an idle column, and a loss that grows with its importance."""
    return np.where(shares < _IDLE_SHARE, 0.3, -np.sqrt(np.abs(shares)))


def reward(scores: Floats, previous: Floats, paired: bool) -> float:
    """The paper's reward: the mean score, less each fold's shortfall from the previous table.

    R = Ē + Σ_k min(0, E_k − Ē_previous). With `paired`, fold k is compared with the previous
    table's fold k instead of its mean, which cancels the differences between folds.
    """
    reference = previous if paired else previous.mean()
    return float(scores.mean() + np.minimum(0, scores - reference).sum())
