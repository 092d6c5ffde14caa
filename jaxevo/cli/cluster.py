"""Joining the other hosts of a sweep."""

import ipaddress
import os
import re
import socket

import typer

from jaxevo.errors import UsageError


def join(slurm: bool, coordinator: str, hosts: int | None, host_id: int | None) -> None:
    """Starts `jax.distributed`, from SLURM's variables or from the three options."""
    given = [option not in ("", None) for option in (coordinator, hosts, host_id)]
    if not (slurm or any(given)):
        return
    if slurm and "SLURM_STEP_NODELIST" not in os.environ:
        raise UsageError("--slurm works only in a job step: start the command with srun.")
    if not slurm and not (all(given) and 0 <= (host_id or 0) < (hosts or 0)):
        raise UsageError(
            "Give --coordinator HOST:PORT, --hosts N, and a --host-id from 0 to N - 1."
        )
    address = re.fullmatch(r".+:(\d{1,5})", coordinator)
    if coordinator and not (address and 0 < int(address[1]) < 2**16):
        raise UsageError(f"Give --coordinator HOST:PORT, such as node0:7701, not {coordinator}.")

    import jax

    # Hosts exchange no arrays, so they need no connections beside the coordinator's.
    jax.config.update("jax_cpu_collectives_implementation", None)
    jax.distributed.initialize(
        coordinator or None,
        hosts,
        host_id,
        cluster_detection_method="slurm" if slurm else "deactivate",
        coordinator_bind_address=None if host_id else listening_address(coordinator),
    )


def listening_address(coordinator: str) -> str | None:
    """Where the first host listens. None leaves it to JAX: its own setting, or every interface.

    The coordinator is not authenticated, so it takes only the named address where that serves.
    """
    if not coordinator or "JAX_COORDINATOR_BIND_ADDRESS" in os.environ:
        return None
    name = coordinator.rpartition(":")[0].strip("[]")
    if _is_address(name) or "localhost" in name.lower().split("."):
        return coordinator
    try:
        addresses = {str(found[4][0]) for found in socket.getaddrinfo(name, None)}
    except (socket.gaierror, UnicodeError) as error:
        raise UsageError(f"--coordinator names {name}, which is no known host: {error}") from error
    # Debian and Ubuntu map a host's own name to 127.0.1.1, where no other host reaches it.
    if any(ipaddress.ip_address(address).is_loopback for address in addresses):
        typer.echo(
            f"{name} is a loopback address here, so the coordinator listens on every interface. "
            "To choose one, set JAX_COORDINATOR_BIND_ADDRESS.",
            err=True,
        )
        return None
    return coordinator


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
