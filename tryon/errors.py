"""The one exception that users are meant to see."""


class TryOnError(ValueError):
    """A request that cannot be served. The message is one plain sentence that names the cause."""
