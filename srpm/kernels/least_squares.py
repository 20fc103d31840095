"""Small weighted least-squares problems, without the cost of calling LAPACK."""

import numpy as np

from srpm.arrays import Float32, Float64
from srpm.kernels.jit import kernel


@kernel
def normal_equations(design: Float32, weights: Float32, target: Float32) -> tuple[Float64, Float64]:
    """Of weighted least squares, for a design laid out as (terms, points)."""
    terms, points = design.shape
    matrix, vector = np.zeros((terms, terms)), np.zeros(terms)
    for row in range(terms):
        for column in range(row + 2):
            term, other = design[row], design[column] if column <= row else target
            total = np.float32(0)
            for i in range(points):
                total += weights[i] * term[i] * other[i]
            if column <= row:
                matrix[row, column] = total
            else:
                vector[row] = total
    return matrix, vector


@kernel
def solve_symmetric(matrix: Float64, vector: Float64) -> Float64:
    """Solve a small positive-definite system, of which the lower triangle is given."""
    size = vector.size
    lower, solution = matrix.copy(), vector.copy()
    for row in range(size):
        for column in range(row + 1):
            rest = lower[row, column]
            for inner in range(column):
                rest -= lower[row, inner] * lower[column, inner]
            if column < row:
                lower[row, column] = rest / lower[column, column]
                solution[row] -= lower[row, column] * solution[column]
            else:
                lower[row, row] = np.sqrt(max(rest, 1e-12 * matrix[row, row], 1e-100))
        solution[row] /= lower[row, row]
    for row in range(size - 1, -1, -1):
        for later in range(row + 1, size):
            solution[row] -= lower[later, row] * solution[later]
        solution[row] /= lower[row, row]
    return solution
