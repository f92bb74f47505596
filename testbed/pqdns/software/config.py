"""Writes a product's configuration files. Whatever comes from a user goes in escaped."""

import re
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pqdns.errors import Failure, describe

if TYPE_CHECKING:
    from jinja2 import Environment


def _environment(package: str | None = None) -> "Environment":
    # Late, since reading a scenario imports every driver.
    from jinja2 import Environment, PackageLoader, StrictUndefined

    return Environment(
        loader=PackageLoader(package) if package else None,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )


class Templates:
    """Those in a package's `templates` folder."""

    def __init__(self, package: str, **filters: Callable[[str], str]) -> None:
        self._package, self._filters = package, filters

    @cached_property
    def _environment(self) -> "Environment":
        made = _environment(self._package)
        made.filters.update(self._filters, plain=plain_name)
        return made

    def write(self, folder: Path, name: str, **values: Any) -> str:
        (folder / name).write_text(self._environment.get_template(f"{name}.j2").render(values))
        return name


def render_own(template: Path, values: Mapping[str, Any]) -> str:
    try:
        return _environment().from_string(template.read_text("utf-8-sig")).render(values)
    # A template's expressions can raise anything.
    except Exception as error:
        line = f":{error.lineno}" if hasattr(error, "lineno") else ""
        raise Failure(f"{template}{line}: {describe(error)}") from None


def plain_name(name: str) -> str:
    """A domain name with all but the usual characters in decimal escapes, so that no format takes
    one for a quote, a separator or a comment."""
    return re.sub(
        r"\\\d{3}|\\(.)|([^\w.*-])",
        lambda found: f"\\{ord(own):03d}" if (own := found[1] or found[2]) else found[0],
        name,
    )
