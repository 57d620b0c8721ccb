"""Category and prompt to the text that T5 reads."""

CATEGORIES = ("upper", "lower", "dress")

# The wording on which the public FLUX try-on adapter was trained; the built-in model learns the same.
TASKS = {"upper": "replacing the top cloth", "lower": "replacing the bottom cloth", "dress": "replacing the dress"}


def build_instruction(category: str, prompt: str = "") -> str:
    """The category's task, then the prompt if there is one."""
    return ", ".join(filter(None, [TASKS[category], " ".join(prompt.split())]))
