"""What fitting a classifier takes, for ``s3geom check``. The bounds are the solvers' own."""

import s3geom

_MOST_ROW_BYTES, _MOST_RESIDUALS = 1.6e9, 1 << 25
_MOST_BLOCK_VALUES, _MOST_HISTORY_VALUES = 1 << 26, 1 << 24
_FEW_ROWS, _TOO_FEW_FOR_WHOLE_BLOCKS = 256, 40  # per feature
_MOST_FEW_VALUES, _MOST_HARD_VALUES = 1 << 27, 1 << 25  # of the rows; of all classes' hardest
_BUFFERS = 1e8


def fit_cost(rows: int, width: int, classes: int, by_sklearn: bool) -> s3geom.Cost:
    """For so many training rows. The number of passes over them is a typical one."""
    classes = min(classes, rows)
    weights = classes * width
    one_pass = 4 * rows * width * (classes + 20)  # narrow products wait for memory
    if by_sklearn:
        return s3geom.Cost(_BUFFERS + 4 * rows * (width + 4 * classes), 100 * one_pass)
    most_few = min(_FEW_ROWS * width, _MOST_FEW_VALUES / width, _MOST_RESIDUALS / max(classes, 1))
    are_few = rows <= most_few and 2 < classes <= width
    residuals = (5 if are_few else 1.5) * min(rows * classes, _MOST_RESIDUALS)
    has_blocks = weights * width <= _MOST_BLOCK_VALUES
    curvature = 2 * weights * width if has_blocks else 6 * classes**2
    building = 20 * weights * width**2 if has_blocks else 40 * classes**3
    if are_few and (rows <= _TOO_FEW_FOR_WHOLE_BLOCKS * width or not has_blocks):
        # These are a whitened copy of the rows, and partial blocks.
        curvature = rows * width + 2 * min(2 * rows**0.5 * weights, _MOST_HARD_VALUES)
        building = 70 * one_pass + 30 * width**3  # with the step lengths, and the whitening
    history = 3 * min(20 * weights, _MOST_HISTORY_VALUES) + 10 * weights
    held = min(4 * rows * width, _MOST_ROW_BYTES)
    memory = _BUFFERS + held + 4 * (residuals + curvature + history) + 20 * rows
    passes = 20 + 300 * classes / max(rows, 1)  # classes of a few rows are slow to settle
    return s3geom.Cost(memory, passes * one_pass + building)
