import pytest

from fetchfe._confirm import nested


@pytest.fixture
def one_fold(monkeypatch):
    """An old checkpoint holds no outer fold, so a resume runs them all. One shows that they run."""
    splits = nested._splits
    monkeypatch.setattr(nested, "_splits", lambda fit: splits(fit)[:1])
