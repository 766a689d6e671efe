"""What the book reads from the text of a cell: the names that it assigns, and its fingerprint."""

import ast
import hashlib
import textwrap


def refuse_unknown_parameters(cells: list[str]) -> None:
    """Raise if papermill injected a name that no earlier cell defines: it only warns."""
    known: set[str] = set()
    for cell in cells:
        if cell.startswith("# Parameters\n") and (unknown := assigned(cell) - known) and known:
            raise ValueError(
                f"Unknown parameter {', '.join(sorted(unknown))}. "
                f"This notebook takes {', '.join(sorted(known))}."
            )
        known |= assigned(cell)


def assigned(cell: str) -> set[str]:
    """The names that some code assigns to."""
    try:
        nodes = ast.walk(ast.parse(cell))
    except SyntaxError:  # A reader's slip in a live session.
        return set()
    return {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}


def normalised(source: str) -> str:
    """The code without its layout and comments."""
    return ast.unparse(ast.parse(textwrap.dedent(source)))


def fingerprint(source: str) -> str:
    """Changes with the code, but not with its layout or comments."""
    return digest(normalised(source))


def digest(text: str) -> str:
    """A short hash of some text."""
    return hashlib.sha256(text.encode()).hexdigest()[:16]
