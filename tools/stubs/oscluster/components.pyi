# mypy cannot follow the mapping of components/ to `oscluster.components` in pyproject.toml.
from components import *  # noqa: F403
