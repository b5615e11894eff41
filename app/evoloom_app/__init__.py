"""The dashboard, notebook view and command line of evoloom."""

import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from evoloom_app.notebook import dataset, explore, plot_sweep

__all__ = ["dataset", "explore", "plot_sweep"]


def __getattr__(name: str) -> Any:
    # Panel takes a second to import, which the command line should not pay.
    if name not in __all__:
        raise AttributeError(f"module 'evoloom_app' has no attribute {name!r}")
    from evoloom_app import notebook

    return getattr(notebook, name)


if "IPython" in sys.modules and (_shell := sys.modules["IPython"].get_ipython()):
    from evoloom_app.notebook import set_up

    set_up(_shell)
