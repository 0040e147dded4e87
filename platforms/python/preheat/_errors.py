class Error(Exception):
    """The base of every failure that Preheat reports."""


class InvalidArgumentError(Error, ValueError):
    """An input or an option is at fault. The model stays usable."""


class InvalidModelError(Error):
    """The file is damaged or foreign."""


class UnsupportedError(Error):
    """The file is sound, but asks for what this build or CPU lacks."""


class FileError(Error, OSError):
    """A file could not be read or written."""


class OutOfMemoryError(Error, MemoryError):
    """Memory could not be allocated."""


class InternalError(Error):
    """A fault of Preheat's own."""


class CancelledError(Error):
    """`Model.cancel` stopped the call."""


# The key is the preheat_status.
BY_STATUS: dict[int, type[Error]] = {
    1: InvalidArgumentError,
    2: InvalidModelError,
    3: UnsupportedError,
    4: FileError,
    5: OutOfMemoryError,
    6: InternalError,
    7: CancelledError,
}

for _class in (Error, *BY_STATUS.values()):
    _class.__module__ = "preheat"  # Tracebacks then show the public name.
