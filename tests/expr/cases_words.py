"""Cases for `test_operators.py`."""


def cases(train, new, y):
    return {"contains": ('contains(s, "CITTÀ")', lambda: (new.s == "città").mask(new.s.isna()))}
