"""Puts orcjit under every Python that Numba's tests start, as well as under the tests themselves."""

import orcjit.numba

orcjit.numba._install_on_import()
