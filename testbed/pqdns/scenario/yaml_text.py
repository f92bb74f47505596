"""Reads YAML 1.2 (and so JSON) as people save it, within limits, remembering each key's line."""

import warnings
from dataclasses import dataclass, field
from typing import Any

from ruamel.yaml import YAML, MappingNode, Node, SequenceNode, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.reader import Reader, ReaderError

from pqdns.errors import InputError, quoted
from pqdns.scenario.problems import KeyPath

MAX_BYTES = 256 * 1024
MAX_DEPTH = 16
MAX_VALUES = 100_000

_SCALAR_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("bool", "int", "float", "null")}
_MERGE_TAG = "tag:yaml.org,2002:merge"
# Word processors and web pages put these in place of what was typed.
_TYPOGRAPHY = str.maketrans({"\u00a0": " ", "\u200b": None, "\ufeff": None})


@dataclass
class YamlText:
    """One YAML document. Keys are always text, and so are dates."""

    source: str
    lines: dict[KeyPath, int] = field(default_factory=dict)
    _yaml: YAML = field(default_factory=lambda: YAML(typ="safe", pure=True))
    _values: int = 0

    def read(self, text: str | bytes) -> Any:
        if len(text) > MAX_BYTES:
            raise InputError(f"{self.source}: a scenario is at most {MAX_BYTES // 1024} KiB")
        try:
            with warnings.catch_warnings(action="ignore"):
                # The reader ends its text with a NUL, and takes none within it.
                text = Reader(text).prefix(len(text)).rstrip("\0").translate(_TYPOGRAPHY)
                self._refuse_deep_nesting(text)
                node = self._yaml.compose(text)
                return None if node is None else self._value(node, ())
        except MarkedYAMLError as error:
            mark = error.problem_mark or error.context_mark
            cause = " ".join(part for part in (error.context, error.problem) if part)
            if "\\t" in cause:
                cause = "a tab is not allowed here; indent with spaces"
            raise InputError(f"{self.source}:{mark.line + 1}: not valid YAML: {cause}") from None
        except ReaderError as error:
            raise InputError(
                f"{self.source}: not text, at position {error.position}: {error.reason}; "
                "save the file as UTF-8"
            ) from None
        # The parser asserts on a %YAML directive of an unknown version.
        except (YAMLError, ValueError, KeyError, IndexError, AssertionError) as error:
            raise InputError(f"{self.source}: not valid YAML: {error}".splitlines()[0]) from None

    def _refuse_deep_nesting(self, text: str) -> None:
        depth = 0
        for event in YAML(typ="safe", pure=True).parse(text):
            depth += isinstance(event, events.CollectionStartEvent)
            depth -= isinstance(event, events.CollectionEndEvent)
            if depth > MAX_DEPTH:
                raise self._at(event, f"nested more than {MAX_DEPTH} deep")

    def _value(self, node: Node, path: KeyPath, depth: int = 0) -> Any:
        self._values += 1
        if self._values > MAX_VALUES or depth > MAX_DEPTH:
            raise self._at(node, f"aliases expand past {MAX_VALUES:,} values or {MAX_DEPTH} deep")
        self.lines.setdefault(path, node.start_mark.line + 1)
        if isinstance(node, SequenceNode):
            return [self._value(item, (*path, i), depth + 1) for i, item in enumerate(node.value)]
        if isinstance(node, MappingNode):
            return self._mapping(node, path, depth + 1)
        if node.tag in _SCALAR_TAGS:
            value = self._yaml.constructor.construct_object(node)
            # JSON has no .inf or .nan, and a stored scenario is JSON.
            return node.value if isinstance(value, float) and value - value != 0 else value
        return node.value.encode(errors="replace").decode()

    def _mapping(self, node: MappingNode, path: KeyPath, depth: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value in node.value:
            if key.tag == _MERGE_TAG:
                for part in value.value if isinstance(value, SequenceNode) else [value]:
                    if not isinstance(part, MappingNode):
                        raise self._at(key, "<< needs a mapping")
                    merged = self._value(part, path, depth) | merged
                continue
            if not isinstance(key.value, str):
                raise self._at(key, "a key must be plain text")
            name = key.value.encode(errors="replace").decode()
            if name in own:
                raise self._at(key, f"{quoted(name)} is set twice")
            self.lines[(*path, name)] = key.start_mark.line + 1
            own[name] = self._value(value, (*path, name), depth)
        return merged | own

    def _at(self, place: Any, message: str) -> InputError:
        return InputError(f"{self.source}:{place.start_mark.line + 1}: {message}")
