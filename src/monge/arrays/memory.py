"""The refusal of a dense plan that would not fit."""

_SURELY_FITS = 1 << 28  # bytes
_FLOAT64_BYTES = 8


def require_room(shape: tuple[int, int], alternative: str) -> None:
    size = _FLOAT64_BYTES * int(shape[0]) * int(shape[1])
    if size > _SURELY_FITS:
        import psutil

        if size > (free := psutil.virtual_memory().available):
            raise MemoryError(
                f"A dense plan of {shape[0]:,} × {shape[1]:,} needs {size / 1e9:,.1f} GB, "
                f"and {free / 1e9:,.1f} GB are free. {alternative}"
            )
