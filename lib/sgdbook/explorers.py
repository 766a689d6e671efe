"""Show a figure, with controls if it has any: live in a notebook, and precomputed in the book."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from IPython.display import display
from matplotlib.axes import Axes

from sgdbook import live, static_page
from sgdbook.controls import Control
from sgdbook.scene import Scene
from sgdbook.svg import Canvas, Picture

_NARROW = 2.95, 2.6  # In inches, so that three panels fit side by side.


def show(
    *panels: Axes,
    caption: str,
    draw: Callable[..., str | None] | None = None,
    run_sgd: Callable[..., str | None] | None = None,
    question: str = "",
    recorded: str = "",
    **controls: Control,
) -> None:
    """Display the panels of one figure, with its caption and controls.

    What the panels hold already stays as it is. Axis limits that were left open are fixed by the
    first frame, so that the curves move and the frame does not.

    Args:
        caption: Plain text.
        draw: ``draw(*panels, **settings)`` adds what moves, with ordinary Matplotlib calls. It may
            return a sentence to show beneath the panels. It may refuse the settings with a
            ValueError, whose message the reader sees.
        run_sgd: ``run_sgd(*panels, rng, **settings)`` is called after `draw` when the reader
            presses a button. It trains for a few seconds at most, and draws in `YOUR_SGD`.
        question: What the controls answer.
        recorded: A sentence that names the settings of the runs that stay as they are. It is shown
            whenever the controls are elsewhere.
        **controls: A `Range` or a `Slider` for each setting.
    """
    if len(panels) == 3:
        for ax in panels:
            ax.figure.set_size_inches(_NARROW)  # type: ignore[union-attr]
    canvases = [Canvas(ax) for ax in panels]

    def paint(settings: Mapping[str, Any], rng: Any) -> tuple[Sequence[Picture], str]:
        try:
            sentences = [draw(*panels, **settings)] if draw else []
            sentences += [run_sgd(*panels, rng, **settings)] if run_sgd and rng else []
            moved = any(settings[name] != control.start for name, control in controls.items())
            sentences.append(recorded * moved)
            return [canvas.picture() for canvas in canvases], " ".join(filter(None, sentences))
        finally:
            for canvas in canvases:
                canvas.clear()

    scene = Scene(paint, controls, caption, question, can_run_sgd=run_sgd is not None)
    if static_page.is_static():
        display({"text/html": static_page.html(scene)}, raw=True)
    else:
        live.present(scene)
