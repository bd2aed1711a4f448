"""Printing text that comes from users' files."""


def printable(text: str) -> str:
    """Keep a file's name or text from steering the terminal, or from breaking its line."""
    return "".join(character if character.isprintable() else "?" for character in text)
