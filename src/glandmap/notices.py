"""What a reader must know before trusting a result's numbers."""

from enum import StrEnum

from glandmap.records import Record


class Notice(Record):
    """`code` is stable, for scripts. `message` is one or two sentences for a person."""

    code: str
    message: str

    def __str__(self) -> str:
        return self.message


class NoticeCode(StrEnum):
    """The base of a list of codes."""

    def says(self, message: str) -> Notice:
        return Notice(code=self.value, message=message)
