"""A GPU's arithmetic and branches on a CPU, for `pytest --imitate-gpu`.

Unless a float32 matrix product asks for more, a GPU rounds its operands to 10 bits of mantissa.
"""

import jax
import jax.numpy as jnp
from jax.interpreters import mlir


def imitate_a_gpu():
    jax.default_backend = lambda: "gpu"
    # JAX has no public way to read a primitive's rule for compilation.
    rules = jax._src.interpreters.mlir._platform_specific_lowerings["cpu"]
    usual = rules[jax.lax.dot_general_p].rule

    def with_rounded_operands(context, *operands, precision, **options):
        if precision is None or jax.lax.Precision.HIGHEST not in precision:
            rounding = context.replace(primitive=None, avals_out=context.avals_in)
            operands = mlir.lower_fun(lambda *both: [*map(_rounded, both)])(rounding, *operands)
        return usual(context, *operands, precision=precision, **options)

    mlir.register_lowering(jax.lax.dot_general_p, with_rounded_operands, platform="cpu")


def _rounded(x):
    if x.dtype == jnp.complex64:
        return jax.lax.complex(_rounded(x.real), _rounded(x.imag))
    return jax.lax.reduce_precision(x, 8, 10) if x.dtype == jnp.float32 else x
