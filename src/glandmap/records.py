"""The base of everything that is stored as JSON."""

import json
from typing import Annotated, Any, Self

import shapely
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator, ValidationError

from glandmap.errors import UsageError


class Record(BaseModel):
    """Frozen, checked on creation, and free of NaN, which JSON cannot hold."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def checked(cls, **options: Any) -> Self:
        """Build a record from a user's options, with a plain message for one that cannot work."""
        try:
            return cls(**options)
        except ValidationError as error:
            fault = error.errors()[0]
            cause = "no such option" if fault["type"] == "extra_forbidden" else fault["msg"].lower()
            place = f"{fault['loc'][-1]} = {fault['input']}: " if fault["loc"] else ""
            raise UsageError(place + cause.removeprefix("value error, ")) from None


def _to_geometry(value: Any) -> shapely.Geometry:
    if isinstance(value, shapely.Geometry):
        return value
    try:
        return shapely.from_geojson(json.dumps(value))
    except shapely.errors.ShapelyError as error:
        raise ValueError("not a GeoJSON geometry") from error


# A shapely geometry in µm, stored as GeoJSON.
GeometryUm = Annotated[
    shapely.MultiPolygon,
    PlainValidator(_to_geometry),
    PlainSerializer(lambda geometry: json.loads(shapely.to_geojson(geometry)), when_used="json"),
]
