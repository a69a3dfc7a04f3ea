"""Many devices and hosts. This is the only module that knows of `pmap`."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from c2f_jax import hardware
from c2f_jax.errors import InputError

AXIS = "devices"


def join_hosts(coordinator: str | None, hosts: int | None, host: int | None) -> None:
    """Joins a job of several hosts. What is None comes from the cluster, such as Slurm."""
    try:
        # Left alone, the coordinator would listen on every interface.
        jax.distributed.initialize(coordinator, hosts, host, coordinator_bind_address=coordinator)
    except ValueError as error:
        raise InputError(
            f"Cannot join the other hosts ({error}). Outside a cluster, give "
            "--distributed HOST:PORT --hosts N --host I."
        ) from None


def axis_name() -> str | None:
    """The axis to sum over inside the step; None spares a lone device the collectives."""
    return AXIS if jax.device_count() > 1 else None


def local_rows() -> list[int]:
    """Which rows of a batch this host's devices take."""
    return [row for row, device in enumerate(jax.devices()) if device in jax.local_devices()]


def is_writer() -> bool:
    """One host writes logs and checkpoints."""
    return jax.process_index() == 0


def anyone(flag: bool) -> bool:
    """Whether any host says so. All hosts must ask at the same point."""
    return flag if jax.process_count() == 1 else bool(multihost_utils.process_allgather(flag).any())


def from_writer(tree: Any) -> Any:
    """The writer's arrays, on every host. The others pass arrays of the same shapes."""
    return tree if jax.process_count() == 1 else multihost_utils.broadcast_one_to_all(tree)


def replicated() -> NamedSharding:
    return _sharding()


def replicate(tree: Any) -> Any:
    """Puts arrays that every host holds onto every device."""
    return jax.make_array_from_process_local_data(replicated(), tree)


def to_host(tree: Any) -> Any:
    """A NumPy copy of replicated arrays, which stays valid once they are donated."""
    return jax.tree.map(lambda x: np.array(x.addressable_data(0)), tree)


def compile_parallel(
    function: Callable[[Any, Any, Any], Any], state: Any, shared: Any, rows: Any
) -> Callable[[Any, Any, Any], Any]:
    """Compiles `function(state, shared, row)` to run with one row on each device.

    `state` (donated) and `shared` are replicated, and so are the results. `rows` holds NumPy arrays
    with a leading axis over this host's devices.
    """
    parallel = jax.pmap(function, AXIS, in_axes=(None, None, 0), out_axes=None, donate_argnums=0)
    # `pmap` takes compiler options only this way, and the result wants global arrays.
    compiled = parallel.lower(state, shared, rows).compile(hardware.compiler_options())

    def run(state: Any, shared: Any, rows: Any) -> Any:
        return compiled(
            state, shared, jax.make_array_from_process_local_data(_sharding(AXIS), rows)
        )

    return run


def _sharding(*axes: str) -> NamedSharding:
    return NamedSharding(Mesh(np.array(jax.devices()), (AXIS,)), PartitionSpec(*axes))
