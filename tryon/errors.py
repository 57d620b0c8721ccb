"""The one exception that users are meant to see."""


class TryOnError(ValueError):
    """A request that cannot be served. The message is one plain sentence that names the cause.

    `about` is the argument to change, such as "person" or "category", where there is one.
    """

    def __init__(self, message: str, about: str | None = None) -> None:
        super().__init__(message)
        self.about = about
