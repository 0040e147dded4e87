from preheat import _native
from preheat._arguments import c_name


def cpu_features() -> list[str]:
    """Lists the optional instruction sets in use. Like loading a model, this fixes them for the process."""
    return [name for name in _native.cpu_features().split(",") if name]


def disable_cpu_features(*names: str) -> None:
    """Makes the whole process do without these instruction sets, such as "avx512" or "dotprod".

    Call it before loading the first model. Later it raises InvalidArgumentError for any that is in use.
    """
    _native.disable_cpu_features(b",".join(map(c_name, names)))
