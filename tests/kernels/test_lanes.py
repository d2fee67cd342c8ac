import sys

import numpy as np
from numba import njit

from fetchfe._kernels.lanes import aligned_zeros, borrowed


def test_borrowed_arrays_share_their_memory_and_leave_their_owners_alone():
    @njit
    def scale(parts):
        source, (factor, out) = borrowed(parts)
        for i in range(len(source)):
            out[1][i] = factor * source[i]

    source, out = np.arange(6.0)[::2], np.zeros((2, 3))
    before = sys.getrefcount(source), sys.getrefcount(out)
    scale((source, (10, out)))
    assert out.tolist() == [[0, 0, 0], [0, 20, 40]]
    assert (sys.getrefcount(source), sys.getrefcount(out)) == before


def test_aligned_zeros_start_on_a_cache_line():
    for size, array in enumerate([aligned_zeros((size,), np.int32) for size in range(1, 20)], 1):
        assert array.ctypes.data % 64 == 0
        np.testing.assert_array_equal(array, np.zeros(size, np.int32), strict=True)
