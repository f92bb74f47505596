"""What is wrong with a scenario: every problem, each with its place."""

from dataclasses import dataclass

from pydantic import ValidationError

from pqdns.errors import InputError, quoted

KeyPath = tuple[str | int, ...]

MAX_SHOWN = 20


@dataclass(frozen=True)
class Problem:
    path: KeyPath
    message: str

    def __str__(self) -> str:
        place = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in self.path)
        return f"{place[1:200]}: {self.message}" if place else self.message


class Problems(InputError):
    def __init__(self, problems: list[Problem]) -> None:
        self.problems = list(dict.fromkeys(problems))
        super().__init__("\n".join(map(str, self.problems[:MAX_SHOWN])))


def problem(path: KeyPath, message: str) -> Problems:
    return Problems([Problem(path, message)])


def from_validation(error: ValidationError) -> list[Problem]:
    problems = []
    for item in error.errors():
        got = f", not {quoted(item['input'])}"
        match item["type"]:
            case "value_error":
                message = str(item["ctx"]["error"])
            case "missing":
                message = "is required"
            case "model_type" | "dict_type":
                message = "should be a mapping of keys to values" + got
            case _:
                message = item["msg"].removeprefix("Input ").removeprefix("String ") + got
        problems.append(Problem(tuple(k for k in item["loc"] if k != "[key]"), message))
    return problems
