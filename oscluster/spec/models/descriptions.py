"""Copy each field's docstring to its description in the JSON Schema.

Pydantic's `use_attribute_docstrings` would read them at import, which costs every command a tenth of a second.
"""

import ast
import inspect
from itertools import pairwise

from pydantic import BaseModel
from pydantic.json_schema import JsonSchemaValue


def add_descriptions(schema: JsonSchemaValue, model: type[BaseModel]) -> None:
    for base_class in reversed(model.__mro__[: model.__mro__.index(BaseModel)]):
        (definition,) = ast.parse(inspect.getsource(base_class)).body
        assert isinstance(definition, ast.ClassDef)
        for statements in pairwise(definition.body):
            match statements:
                case ast.AnnAssign(ast.Name(key)), ast.Expr(ast.Constant(str(docstring))):
                    schema["properties"][key]["description"] = inspect.cleandoc(docstring)
