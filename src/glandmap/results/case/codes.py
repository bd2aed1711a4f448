"""The codes of a case's own notices. Scripts rely on them, so they never change."""

from glandmap.notices import NoticeCode


class Code(NoticeCode):
    INCONCLUSIVE = "inconclusive"
    GAP = "gap"
    PARTIAL = "partial"
    UNFAMILIAR = "unfamiliar"
    LOOKS_LIKE_BIOPSY = "looks_like_biopsy"
    PIECES = "pieces"
    MOSTLY_UNGRADED = "mostly_ungraded"
    HIGHER_SPECK = "higher_speck"
    SIDE_UNCERTAIN = "side_uncertain"
    ORIENTATION_UNKNOWN = "orientation_unknown"
    SECTION_MIRRORED = "section_mirrored"
    TURN_UNCERTAIN = "turn_uncertain"
    ODD_SIZE = "odd_size"
    SEPARATE_PIECES = "separate_pieces"
    ODD_SPACING = "odd_spacing"
    EMPTY_ROW = "empty_row"
    REPEATED_FILE = "repeated_file"
