"""How the booster's inner functions are compiled."""

from numba import njit

# They allocate nothing and only compiled code calls them (a call from Python would crash). Leaving
# out reference counts saves atomic operations on every node; leaving out wrappers, compile time.
inner_kernel = njit(  # type: ignore[call-overload]
    nogil=True,
    cache=True,
    error_model="numpy",
    _nrt=False,
    no_cpython_wrapper=True,
    no_cfunc_wrapper=True,
)
