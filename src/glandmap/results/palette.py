"""Colours and names. Patterns darken with grade, so their order survives colour blindness and grey print."""

from glandmap.labels import Cover, Label

Colour = tuple[int, int, int]

_PATTERN_COLOURS: dict[int, Colour] = {3: (255, 205, 0), 4: (232, 93, 4), 5: (92, 8, 30)}
_UNGRADED: Colour = (0, 114, 178)
_EXTENSION: Colour = (86, 200, 170)
SUSPICIOUS_COLOUR: Colour = (0, 229, 255)

HATCH_COLOURS: dict[Cover, Colour] = {
    Cover.INK: (70, 70, 70),
    Cover.UNREADABLE: (70, 70, 70),
    Cover.BLURRED: (70, 70, 70),
    Cover.UNFAMILIAR: (0, 140, 190),
}


def label_colour(label: Label) -> Colour:
    """Return a label's colour. A mixed label lies between those of its patterns."""
    shares = label.nominal_shares
    if not shares:
        return _EXTENSION if label is Label.EPE else _UNGRADED
    red, green, blue = (
        round(sum(share * _PATTERN_COLOURS[pattern][channel] for pattern, share in shares.items()))
        for channel in range(3)
    )
    return red, green, blue


def label_name(label: Label) -> str:
    """Return a label as a legend writes it."""
    if label.patterns:
        return f"{'Pattern' if len(label.patterns) == 1 else 'Gleason'} {label.value[1:]}"
    return {Label.CANCER: "Cancer, not graded", Label.EPE: "Extension outside the gland"}.get(
        label, label.value
    )


def css(colour: Colour) -> str:
    return "#{:02x}{:02x}{:02x}".format(*colour)
