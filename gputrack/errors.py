"""Which errors are a user's to put right, and how they are worded for a terminal or a page."""

USER_ERRORS = (ValueError, TypeError, OSError, ModuleNotFoundError)


def describe(error: BaseException) -> str:
    """One line for an error and its notes."""
    text = str(error) or type(error).__name__
    if isinstance(error, OSError) and error.strerror:
        text = f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    return " ".join("; ".join([text, *getattr(error, "__notes__", [])]).splitlines())
