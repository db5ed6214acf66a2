"""The pydantic models of the stack file. Their fields are its YAML keys."""
