"""Every answer that is not a success has one shape."""

import errno
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from pqdns.errors import Failure, InputError, describe
from pqdns.runs.reader import Damaged
from pqdns.runs.records import Record
from pqdns.scenario.problems import MAX_SHOWN, Problem, Problems


class FieldProblem(Record):
    #: The keys and list positions that lead to it. Empty if it is about the whole.
    path: list[str | int]
    message: str
    #: In the YAML, if YAML was given.
    line: int | None = None


class Refusal(Record):
    error: str
    problems: list[FieldProblem] = []  # noqa: RUF012 (Pydantic copies it)


RESPONSES: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Refusal, "description": "Refused: `error` says why"},
    422: {"model": Refusal, "description": "Bad input: `problems` has each fault and its place"},
}


def not_found(message: str) -> HTTPException:
    return HTTPException(404, message)


def conflict(message: str) -> HTTPException:
    return HTTPException(409, message)


def _text(text: str) -> str:
    """A message may quote a lone surrogate, which UTF-8 cannot hold."""
    return text.encode(errors="replace").decode()


def problems_of(error: InputError) -> list[FieldProblem]:
    found = error.problems if isinstance(error, Problems) else [Problem((), str(error))]
    return [
        FieldProblem(
            path=[_text(key) if isinstance(key, str) else key for key in problem.path],
            message=_text(problem.message),
        )
        for problem in found[:MAX_SHOWN]
    ]


def refusal(status: int, message: str, problems: list[FieldProblem] | None = None) -> JSONResponse:
    body = Refusal(error=_text(message), problems=problems or [])
    return JSONResponse(body.model_dump(mode="json"), status)


def _respond(_request: Request, error: Exception) -> JSONResponse:
    match error:
        case HTTPException():
            response = refusal(error.status_code, error.detail)
            response.headers.update(error.headers or {})
            return response
        case RequestValidationError():
            listed = [Problem(tuple(item["loc"][1:]), item["msg"]) for item in error.errors()]
            return _respond(_request, Problems(listed))
        case Damaged():
            return refusal(409, str(error))
        case InputError():
            return refusal(422, str(error), problems_of(error))
        case OSError(errno=errno.ENOSPC | errno.EDQUOT):
            return refusal(507, "the service's disk is full; delete runs or uploads")
    return refusal(500, describe(error))


def install(app: FastAPI) -> None:
    for kind in (HTTPException, RequestValidationError, InputError, Failure, OSError):
        app.add_exception_handler(kind, _respond)
