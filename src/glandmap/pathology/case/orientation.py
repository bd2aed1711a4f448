"""Which way the patient lies in the stack. Only the user can know."""

from enum import StrEnum
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator

from glandmap.records import Record


class Edge(StrEnum):
    """A side of the pictures."""

    TOP = "top"
    BOTTOM = "bottom"
    LEFT = "left"
    RIGHT = "right"

    @property
    def direction(self) -> tuple[int, int]:
        """The x and y of a step towards this edge."""
        return {"top": (0, -1), "bottom": (0, 1), "left": (-1, 0), "right": (1, 0)}[self.value]

    @property
    def opposite(self) -> "Edge":
        return next(edge for edge in Edge if np.dot(edge.direction, self.direction) < 0)


class End(StrEnum):
    APEX = "apex"
    BASE = "base"


class Orientation(Record):
    """Where the front and the patient's left lie in the aligned pictures, and which end comes first."""

    anterior: Edge | None = None
    patient_left: Edge | None = None
    first_section: End | None = None

    @model_validator(mode="after")
    def _check_right_angle(self) -> Self:
        if (
            self.anterior
            and self.patient_left
            and np.dot(self.anterior.direction, self.patient_left.direction)
        ):
            raise ValueError("anterior and the patient's left must be at neighbouring edges of the picture")
        return self

    @property
    def is_stated(self) -> bool:
        return None not in (self.anterior, self.patient_left, self.first_section)

    @property
    def to_lps(self) -> NDArray[np.float64]:
        """The matrix from x, y and position to left, posterior and superior.

        What is not stated is taken to be as in an axial MR image, with the apex first.
        """
        across = bool(self.anterior and self.anterior.direction[0])
        left = (self.patient_left or (Edge.TOP if across else Edge.RIGHT)).direction
        front = (self.anterior or (Edge.LEFT if left[1] else Edge.TOP)).direction
        up = -1 if self.first_section is End.BASE else 1
        return np.array([[*left, 0], [-front[0], -front[1], 0], [0, 0, up]], np.float64)
