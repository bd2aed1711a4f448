"""What a reader must know before trusting a result's numbers."""

from glandmap.records import Record


class Notice(Record):
    """`code` is stable, for scripts. `message` is one or two sentences for a person."""

    code: str
    message: str

    def __str__(self) -> str:
        return self.message
