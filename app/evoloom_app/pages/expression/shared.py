"""Labels that several expression pages use."""

from evoloom import Result


def split_time(result: Result) -> str:
    """A simulated tree is in millions of years. A file does not say what its lengths are in."""
    return "Split time " + ("(the tree's units)" if result.parameters["tree"] else "(My)")
