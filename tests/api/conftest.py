from support.beside import project  # noqa: F401
