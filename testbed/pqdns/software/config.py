"""Writes a product's configuration files. Whatever comes from a user goes in escaped."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined


class Templates:
    """Those in a package's `templates` folder."""

    def __init__(self, package: str, **filters: Callable[[str], str]) -> None:
        self._environment = Environment(
            loader=PackageLoader(package),
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
        )
        self._environment.filters.update(filters)

    def write(self, folder: Path, name: str, **values: Any) -> str:
        (folder / name).write_text(self._environment.get_template(f"{name}.j2").render(values))
        return name
