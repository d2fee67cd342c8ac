"""The paper's study of models: the paper preset, searching for each of five classifiers.

    python -m benchmarks.models FOLDER [--held-out]

The estimator that guides a search also scores its result, as `benchmarks.protocol` describes.
"""

from argparse import Namespace

import pandas as pd
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

from benchmarks import command, protocol
from benchmarks.ledger import Ledger
from benchmarks.tables import read_tables

TABLES = ["german_credit", "hepatitis", "ionosphere", "messidor_features"]
MODELS = {
    "lightgbm": LGBMClassifier(n_jobs=1, random_state=0, verbose=-1),
    "xgboost": XGBClassifier(n_jobs=1, random_state=0),
    "catboost": CatBoostClassifier(
        iterations=100, thread_count=1, random_state=0, verbose=False, allow_writing_files=False
    ),
    "forest": RandomForestClassifier(n_estimators=10, random_state=0),
    "logistic": make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression(max_iter=300)),
}


def measure(args: Namespace, ledger: Ledger) -> None:
    for table in read_tables(args.folder, args.only or TABLES):
        for name in args.models:
            protocol.record(args, ledger, {"model": name}, table, MODELS[name], model=MODELS[name])


def summarise(args: Namespace, rows: pd.DataFrame) -> None:
    for budget, run in rows.groupby("budget"):
        command.show(f"Each table, {budget} s", protocol.scores(run, ["table", "model"]), 4)
        command.show(f"Means, {budget} s", protocol.scores(run, ["model"]), 4)


def main() -> None:
    parser = protocol.options(__doc__, budget=30)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    args = parser.parse_args()
    command.run(
        args, protocol.open_ledger(args.results / "models.csv", "model"), measure, summarise
    )


if __name__ == "__main__":
    main()
