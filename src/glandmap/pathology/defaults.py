"""The default `Rules`. They stand apart so that `--help` can show them without loading pydantic."""

THRESHOLD = 0.5
SMOOTHING_UM = 64.0
SPECK_MM2 = 0.02
PATCH_MM2 = 0.1
EVIDENCE_MM2 = 0.2
JOIN_MM = 3.0
