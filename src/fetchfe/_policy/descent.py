"""All that learning needs JAX for: the loss of PPO, and a step of gradient descent.

Importing JAX takes seconds, and a short fit may never learn. So a search imports this module, and
JAX, only when it is about to.
"""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax.flatten_util import ravel_pytree

from fetchfe._policy.network import Array, Network
from fetchfe._policy.ppo import SETTINGS, Batch, Progress


def ppo_loss(network: Network, batch: Batch) -> tuple[Array, Progress]:
    log_probability, reading = jax.vmap(network.log_probability)(
        batch.seen, batch.action[..., None], batch.partner[..., None]
    )

    def mean(per_action: Array) -> Array:
        return jnp.sum(per_action * batch.acted) / jnp.maximum(batch.acted.sum(), 1)

    log_ratio = jnp.where(batch.acted, log_probability[..., 0] - batch.log_probability, 0.0)
    ratio = jnp.exp(jnp.minimum(log_ratio, 5.0))
    clipped = jnp.clip(ratio, 1 - SETTINGS.clip, 1 + SETTINGS.clip)
    surrogate = mean(jnp.minimum(ratio * batch.advantage, clipped * batch.advantage))
    entropy = mean(-jnp.sum(jnp.exp(reading.actions) * reading.actions, axis=-1))
    value_error = jnp.mean((reading.value - batch.returns) ** 2)
    total = SETTINGS.value_weight * value_error - surrogate - SETTINGS.entropy_weight * entropy
    return total, Progress(entropy, mean(ratio - 1 - log_ratio), mean(ratio != clipped))


def descend(
    objective: Any, network: Network, moments: list[Array], batch: Any, rate: Array
) -> tuple[Network, list[Array], Any]:
    """One Adam step on `objective(network, batch)`, which returns a loss and a report.

    `moments` are Adam's count of steps, and its running means over all weights in a row.
    """
    return jax.device_get(_step(objective, network, moments, batch, rate))


@partial(jax.jit, static_argnums=0)
def _step(
    objective: Any, network: Network, moments: list[Array], batch: Any, rate: Array
) -> tuple[Network, list[Array], Any]:
    gradients, report = jax.grad(objective, has_aux=True)(network, batch)
    flat, _ = ravel_pytree(gradients)
    limit = optax.clip_by_global_norm(SETTINGS.largest_gradient)
    clipped, _ = limit.update(flat, optax.EmptyState())
    steps, state = optax.scale_by_adam().update(clipped, optax.ScaleByAdamState(*moments))
    weights, as_network = ravel_pytree(network)
    return as_network(weights - rate * steps), list(state), report
