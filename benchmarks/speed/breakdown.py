"""Where the time of a default fit goes, on one thread, once everything is compiled."""

from benchmarks.speed.scale import planted_ratio
from benchmarks.speed.stopwatch import seconds, timing
from fetchfe import FetchTransformer

ROWS, COLUMNS, BUDGET = 20_000, 20, 30
STAGES = {
    "fetchfe._transformer.read_problem": "reading the table",
    "fetchfe._search.environment.Environment.observe": "observing",
    "fetchfe._policy.policies.LearningPolicy.act": "the policy's proposals",
    "fetchfe._search.environment.Environment.draw": "drawing candidates",
    "fetchfe._search.screen.Screen.screen": "computing and screening candidates",
    "fetchfe._search.environment.shortlist": "building the shortlists",
    "fetchfe._search.moves.describe": "describing the moves",
    "fetchfe._policy.offer.Evidence.of": "the regression on the trials",
    "fetchfe._policy.policies.LearningPolicy.chances": "the policy's choices",
    "fetchfe._policy.policies.LearningPolicy.choose": "the policy's choices",
    "fetchfe._models.scorers.Scorers.proxy_outcome": "the proxy",
    "fetchfe._policy.policies.LearningPolicy.learn": "PPO",
    "fetchfe._policy.policies.LearningPolicy.learn_to_choose": "PPO",
    "fetchfe._models.models.Model.predict": "the real model",
    "fetchfe._fit.run.Fit._freeze": "freezing the plan",
}


def measure(size: float) -> dict[str, float]:
    warm_up = FetchTransformer(time_budget=None, max_epochs=1, n_jobs=1, random_state=0)
    warm_up.fit(*planted_ratio(300, COLUMNS))
    search = FetchTransformer(time_budget=BUDGET * size, n_jobs=1, random_state=0)
    X, y = planted_ratio(int(ROWS * size), COLUMNS)
    with timing(STAGES) as spent:
        whole = seconds(search.fit, X, y)
    stages = [*spent.most_common(), ("all else", whole - spent.total())]
    shares = {f"{stage}, %": 100 * took / whole for stage, took in stages}
    return {f"seconds for {len(X):,} × {COLUMNS}": whole} | shares
