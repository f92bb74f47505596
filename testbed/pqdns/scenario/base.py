"""What every part of the scenario model shares."""

import ast
import inspect
import re
from collections.abc import Iterable
from functools import cache
from itertools import pairwise
from typing import Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, GetJsonSchemaHandler, GetPydanticSchema
from pydantic.alias_generators import to_camel
from pydantic_core import CoreSchema

from pqdns import algorithms
from pqdns.errors import quoted, unknown


class Section(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        serialize_by_alias=True,
        extra="forbid",
        frozen=True,
    )

    @classmethod
    def __get_pydantic_json_schema__(
        cls, core_schema: CoreSchema, handler: GetJsonSchemaHandler
    ) -> dict[str, Any]:
        """Describes each key by its docstring.

        Pydantic's `use_attribute_docstrings` would parse the source at the start of every command.
        """
        schema = handler(core_schema)
        properties = handler.resolve_ref_schema(schema)["properties"]
        for section in cls.__mro__[: cls.__mro__.index(Section)]:
            for name, docstring in _docstrings(section):
                properties.get(cls.model_fields[name].alias, {}).setdefault(
                    "description", docstring
                )
        return schema


@cache
def _docstrings(section: type) -> list[tuple[str, str]]:
    [definition] = ast.parse(inspect.getsource(section)).body
    assert isinstance(definition, ast.ClassDef)
    return [
        (ast.unparse(field.target), inspect.cleandoc(ast.literal_eval(after.value)))
        for field, after in pairwise(definition.body)
        if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr)
    ]


def fold(value: object) -> str:
    """A name as people type it: `ML_DSA 44` is `ml-dsa-44`."""
    return re.sub(r"[\s_]+", "-", str(value).strip().lower())


def choose(kind: str, value: object, choices: Iterable[str]) -> str:
    choices = list(choices)
    if kind == "algorithm":
        return algorithms.named(value, choices)
    if fold(value) not in choices:
        raise ValueError(unknown(kind, value, choices))
    return fold(value)


def one_of(kind: str, choices: Iterable[str]) -> GetPydanticSchema:
    """Marks a string as one of `choices`, in any letter case."""
    names = list(choices)
    check = BeforeValidator(lambda value: choose(kind, value, names))
    return GetPydanticSchema(
        check.__get_pydantic_core_schema__, lambda _schema, _handler: {"enum": names}
    )


def _listed(value: Any) -> Any:
    if isinstance(value, str):
        return [] if fold(value) == "none" else value.split(",")
    return value


def _not_boolean(expected: str) -> BeforeValidator:
    def check(value: Any) -> Any:
        if isinstance(value, bool):
            raise ValueError(f"expected {expected}, not {quoted(value)}")
        return value

    return BeforeValidator(check)


#: A list may be written as one value, as `a, b`, or as `none`.
LISTED = BeforeValidator(_listed)
#: Pydantic would read `true` as 1.
WHOLE = _not_boolean("a whole number")
NUMBER = _not_boolean("a number")
