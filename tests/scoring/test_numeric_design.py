import numpy as np
import pandas as pd

from fetchfe._data.problem import read_problem
from fetchfe._expr.parsing import parse
from fetchfe._plan import building
from fetchfe._plan.contents import About
from fetchfe._plan.plan import Plan
from fetchfe._scoring.sample import Fold


def test_the_model_is_given_what_the_plan_would_return():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, 3)), columns=["a", "b", "c"]).mask(lambda X: X > 1)
    X["city"], X["day"] = rng.choice(list("pqr"), 300), pd.date_range("2024", periods=300)
    problem = read_problem(X, rng.normal(size=300), model="linear", output="numeric")
    formulas = [parse(text, problem.kinds) for text in ("log(a)", "target_mean(city)")]
    train, test = np.arange(200), np.arange(200, 300)

    fitter = problem.sample[train].fitter(0)
    contents = building.build(fitter, list(X), problem.fields, formulas, {"a"}, "numeric", About())
    fold = Fold(problem.sample, (train, test), 0)
    design = problem.model.design(fold, (*problem.inputs[1:], *formulas))
    np.testing.assert_array_equal(design.train, building.training_values(fitter, contents).T)
    np.testing.assert_allclose(design.test, Plan(contents).transform(X.iloc[test]), rtol=1e-6)
