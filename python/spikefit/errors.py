"""What the client raises. Each can be pickled, so it survives a process pool."""

from typing import Any

from .shapes import Capacity, Job, Message, Request


class Error(Exception):
    """The base of all. `status` is the HTTP status, where there was an answer, and `detail` its body."""

    def __init__(self, message: str, status: int | None = None, detail: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.detail = detail or {}

    @property
    def code(self) -> str:
        """Names the sentence, and stays the same from one release to the next. "other" where it has no name."""
        return str(self.detail.get("code", "other"))

    @property
    def arguments(self) -> dict[str, str | Message]:
        """The values that the sentence mentions, by name."""
        return dict(self.detail.get("arguments", {}))


class Unreachable(Error):
    """The server did not answer. The call is not repeated, and a launch may or may not have made a job."""


class AccessDenied(Error):
    """The token is missing or wrong."""


class NotFound(Error):
    """There is no such job, dataset or model."""


class Conflict(Error):
    """The job is in the wrong state, or a job still needs what was to be deleted."""


class InvalidRequest(Error):
    @property
    def fields(self) -> dict[str, str]:
        """A sentence for each field at fault."""
        return dict(self.detail.get("fields", {}))

    @property
    def field_messages(self) -> dict[str, Message]:
        """The same sentences, with their codes and arguments."""
        return dict(self.detail.get("field_messages", {}))


class DoesNotFit(Error):
    """The launch was refused before a job existed."""

    @property
    def capacity(self) -> Capacity:
        report: Capacity = self.detail["capacity"]
        return report

    @property
    def request(self) -> Request:
        """As it was given."""
        request: Request = self.detail["request"]
        return request


class JobFailed(Error):
    """The job ended in a state other than `completed`."""

    @property
    def job(self) -> Job:
        job: Job = self.detail["job"]
        return job


def from_answer(status: int, detail: dict[str, Any]) -> Error:
    by_kind = {"does_not_fit": DoesNotFit, "invalid_request": InvalidRequest}
    by_status = {401: AccessDenied, 404: NotFound, 409: Conflict}
    error: type[Error] = by_kind.get(detail.get("kind", "")) or by_status.get(status, Error)
    return error(detail["message"], status, detail)
