"""Racing iterative methods to the same result."""

STEP_COUNTS = sorted({round(1.25**power) for power in range(36)})


def with_fewest_steps(contour, error, most_error):
    """The call whose result is accurate enough, to within a quarter of its steps, and that number of steps."""
    steps = next((steps for steps in STEP_COUNTS if error(contour(steps)) <= most_error), None)
    assert steps, f"{contour.__name__} never comes within {most_error}"
    return (lambda: contour(steps)), steps
