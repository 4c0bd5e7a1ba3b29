"""The kinds of array that tests run on."""

from dataclasses import dataclass
from typing import Any

import array_api_compat as compat
import numpy as np


@dataclass(frozen=True)
class Backend:
    name: str
    xp: Any
    device: Any

    def put(self, host):
        """A copy on this backend. NumPy's is read-only, so changing an input fails."""
        host = np.array(host)
        host.flags.writeable = self.xp is not np
        return self.xp.asarray(host, device=self.device)

    def get(self, result):
        """A result as NumPy, after checking that it stayed on this backend."""
        if self.xp is np:
            assert isinstance(result, np.ndarray | np.generic)
            return np.asarray(result)
        assert compat.array_namespace(result) is self.xp
        assert compat.device(result) == self.device
        return result.get() if compat.is_cupy_array(result) else np.from_dlpack(result)
