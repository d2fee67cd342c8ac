"""A step of gradient descent, under JAX.

Importing JAX takes seconds, and a short fit may never learn. So a search imports this module, and
JAX, only when it is about to.
"""

from typing import Any

import jax
import optax
from jax.flatten_util import ravel_pytree

from fetchfe._policy.network import Array, Network

_LARGEST_GRADIENT = 1.0


def descend(
    objective: Any, network: Network, moments: list[Array], batch: Any, rate: Array
) -> tuple[Network, list[Array], Any]:
    """One Adam step on `objective(network, batch)`, which returns a loss and a report.

    `moments` are Adam's count of steps, and its running means over all weights in a row.
    """
    return jax.device_get(_step(objective, network, moments, batch, rate))


@jax.jit(static_argnums=0)
def _step(
    objective: Any, network: Network, moments: list[Array], batch: Any, rate: Array
) -> tuple[Network, list[Array], Any]:
    gradients, report = jax.grad(objective, has_aux=True)(network, batch)
    flat, _ = ravel_pytree(gradients)
    clipped, _ = optax.clip_by_global_norm(_LARGEST_GRADIENT).update(flat, optax.EmptyState())
    steps, state = optax.scale_by_adam().update(clipped, optax.ScaleByAdamState(*moments))
    weights, as_network = ravel_pytree(network)
    return as_network(weights - rate * steps), list(state), report
