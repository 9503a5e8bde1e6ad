"""The exact plan's matrix. It has a file of its own so that SciPy loads only when a plan is read."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from monge.arrays.memory import require_room


class SparsePlan(csr_array):
    """A `csr_array` that refuses to become a dense array too large for memory."""

    def toarray(self, order: Any = None, out: Any = None) -> Any:
        if out is None and self.ndim == 2 and self.dtype == np.float64:
            require_room(self.shape, "Keep it sparse, or use the result's `rows`, `cols` and `amounts`.")
        return super().toarray(order, out)
